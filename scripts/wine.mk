# What `make test-windows` runs under Wine, as targets that can share the cores.
ISAS := portable avx2 avxvnni avx512 avx512vnni
CASES := $(PYTHON) $(CHECK_CASES) --twite

.PHONY: all c-tests drop-ins $(ISAS)
all: c-tests $(if $(CHECK_CASES),$(ISAS) drop-ins)

c-tests:
	cd build/windows && ctest --output-on-failure --no-tests=error

# A set that the CPU lacks gives way to the next best.
$(ISAS):
	TWITE_ISA=$@ $(CASES) "wine build/windows/tests/embedding/run_arrays.exe" -- --threads 2

drop-ins:
	$(CASES) "wine build/windows/tests/tflite/run_tflite.exe" --format tflite --format circle
	$(CASES) "wine build/windows/tests/clients/run_onnxruntime.exe" --format onnx
