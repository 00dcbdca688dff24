# A thin front for CMake. `make` and `make install` name the packages that are missing. Every other
# target installs what it needs; see scripts/need-packages.
#
#   make              build/twite, build/libtwite.so and build/libtwite.a
#   make install      into PREFIX
#   make packages     install what those two need, with apt-get
#   make demo         classify a picture
#   make demo-training   teach the same model handwritten digits
#   make test         the C tests and the comparisons with LiteRT
#   make test-differential   5,000 random graphs against the peers; ARGS=--help lists the options
#   make coverage     the share of the lines of src/ that the tests run
#   make test-models  published models against ONNX Runtime; downloads them, and PyTorch
#   make test-language language models and Whisper against their own runtimes; downloads them
#   make test-training, bench-training   whole networks beside PyTorch and onert; downloads them
#   make test-clients programs and packages written for ONNX Runtime, on Twite; downloads them
#   make test-install programs outside the tree against an installed Twite; its ABI
#   make wheel        a self-contained Python wheel, in build/wheel; make test-wheel installs it
#   make lint         formatting, static checks, layering and generated docs
#   make bench        against other runtimes; ARGS=--help lists the options
#   make bench-operators, bench-packaged   its last two parts: each operator alone; others' models
#   make bench-language    language models and Whisper, against GenAI, llama.cpp and others
#   make bench-clients     packages written for ONNX Runtime, end to end on it and on Twite
#   make bench-classical   trees, linear models and SVMs beside ONNX Runtime, from Python
#   make bench-python      what a call from Python costs
#   make bench-frames      camera frames into an input, beside Pillow and OpenCV
#   make bench-mindspore   .ms files from MindSpore Lite's converter, against its runtime
#   make bench-arm         instructions on Arm, counted under qemu, beside the peers'
#   make check-gpu    test and time the GPU delegates; without a GPU it says that it skipped
#   make test-tensorrt     TensorRT's partitions through NVIDIA's builder; downloads it
#   make docs         write docs/operators.md from the readers' tables
#   make test-address, test-threads   the tests under sanitisers
#   make fuzz         fuzz each parser for FUZZ_SECONDS; make test-address has a short, seeded pass
#   make test-arm, test-emulated      on AArch64 under qemu; with AVX-512 and VNNI over SIMDe
#   make demo-micro, test-micro, bench-micro   models as C, on emulated microcontrollers
#   make test-cross   the core on 32-bit Arm and on RISC-V, under qemu
#   make windows, java, web           for those systems; see docs/platforms.md
#   make test-windows, test-java, test-web, test-musl, check-apple, bench-platforms
PREFIX ?= /usr/local
BUILD ?= build
CMAKE_FLAGS ?=
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

COMMA := ,
NEED := scripts/need-packages
BUILD_PACKAGES := gcc libc6-dev cmake ninja-build pkgconf
ifeq ($(findstring -DTWITE_CLI=OFF,$(CMAKE_FLAGS)),)
BUILD_PACKAGES += libpopt-dev libcjson-dev libzip-dev
BUILD_PACKAGES += libleptonica-dev libexif-dev libsndfile1-dev libsoxr-dev
endif
TEST_PACKAGES := libcmocka-dev libsimde-dev python3-dev
TEST_PACKAGES += pocl-opencl-icd ocl-icd-libopencl1 oclgrind
VENV := build/venv
PYTHON := $(VENV)/bin/python
PYTEST := $(PYTHON) -m pytest --numprocesses $(JOBS)
CTEST := --output-on-failure --no-tests=error --parallel $(JOBS)
C_FILES = $(shell find . \( -name '*.[ch]' -o -name '*.cpp' \) -not -path './build*' -not -path './.*')
# ONNX Runtime's telemetry thread uses the network, and reads the environment while tests change it.
export ORT_DISABLE_TELEMETRY := 1

# $(call compile,FOLDER,CMAKE_FLAGS,TARGET)
compile = cmake -S . -B $(1) -G Ninja --log-level=WARNING $(CMAKE_FLAGS) $(2) && \
          cmake --build $(1) --parallel $(JOBS) --target $(or $(3),all)

.PHONY: all packages install demo test test-address test-threads test-arm lint bench docs demo-model clean
.PHONY: demo-training
.PHONY: bench-mindspore test-models test-tools test-emulated check-gpu test-tensorrt
.PHONY: test-tflite-program wheel test-wheel bench-python bench-classical test-install test-cross fuzz
.PHONY: test-differential coverage bench-operators bench-packaged bench-language test-language
.PHONY: test-onnxruntime-program test-onnxruntime-address test-clients bench-clients bench-arm
.PHONY: bench-frames frame-timers
.PHONY: test-training bench-training
.NOTPARALLEL:

all:
	@$(NEED) --name-only $(BUILD_PACKAGES)
	@$(call compile,$(BUILD))

packages:
	@$(NEED) $(BUILD_PACKAGES)

# The prefix is compiled in, as the last place where plug-ins are looked for.
install:
	@$(NEED) --name-only $(BUILD_PACKAGES)
	@$(call compile,$(BUILD),-DCMAKE_INSTALL_PREFIX="$(PREFIX)")
	cmake --install $(BUILD)

demo: packages
	@$(call compile,$(BUILD),-DTWITE_EXAMPLES=ON)
	$(BUILD)/twite run demo/fashion.tflite -i demo/picture.png --labels demo/labels.txt --top 3
	$(BUILD)/examples/classify demo/fashion.tflite demo/picture.png

demo-training: packages all
	@scripts/need-python $(VENV) requirements/demo.txt
	$(PYTHON) demo/digits.py $(BUILD)/digits
	@rm -f $(BUILD)/digits.tflite.checkpoint
	$(BUILD)/twite train demo/fashion.tflite $(BUILD)/digits --out $(BUILD)/digits.tflite
	$(BUILD)/twite run $(BUILD)/digits.tflite -i $(BUILD)/digits/seven/0007.png \
	  --labels $(BUILD)/digits.tflite.labels.txt --top 3

test-tools:
	@$(NEED) $(BUILD_PACKAGES) $(TEST_PACKAGES)
	@scripts/need-python $(VENV) requirements/test.txt
	@scripts/need-python $(VENV) requirements/nvrtc.txt

WITH_PYTHON := -DTWITE_PYTHON=ON -DPython_EXECUTABLE="$(abspath $(PYTHON))"
CHECKED := -DTWITE_TESTS=ON -DTWITE_EXAMPLES=ON $(WITH_PYTHON)

test: test-tools
	@$(call compile,$(BUILD),$(CHECKED))
	cd $(BUILD) && ctest $(CTEST)
	TWITE_BUILD=$(BUILD) $(PYTEST) $(ARGS)

# Sanitised vector code is slow to compile, so what would not be run is left out.
lacks = $(shell grep -qsw $(1) /proc/cpuinfo || echo $(2))
THIS_CPU = "-DTWITE_WITHOUT_ISAS=$(call lacks,avx512bw,avx512);$(call lacks,avx_vnni,avxvnni)"
CORE_ONLY := -DTWITE_CLI=OFF -DTWITE_PLUGIN=OFF -DTWITE_TFLITE_API=OFF -DTWITE_ONNXRUNTIME_API=OFF
NO_VECTORS := "-DTWITE_WITHOUT_ISAS=avx2;avx512;neon"

# Python can load a sanitised library only after the sanitiser's own, and leaks by design. Of the
# tests that need that, these run here; the others are left to `make test`.
IN_PYTHON := tests/onnx/test_backend.py tests/python/test_model.py tests/python/test_concurrency.py \
             tests/python/test_delegates.py tests/nnrt/test_nnrt_operators.py \
             tests/python/test_metadata.py tests/python/test_generate.py \
             tests/python/test_onnxruntime.py tests/test_weight_cache.py \
             tests/python/test_pictures.py \
             $(addprefix tests/train/test_,$(addsuffix .py,gradients tflite_gradients trainer files)) \
             tests/tflite/test_c_api.py tests/onnxruntime/test_c_api.py \
             $(addprefix tests/differential/test_,differential.py meaning.py) \
             $(addprefix tests/onnx/test_,$(addsuffix .py,attention classical containers decoders \
               last_row microsoft_options old_and_loose_files ort_format pipelines resizing \
               schemas sequence_models strings tools))
PRELOAD = $(foreach name,libasan.so libstdc++.so.6,$(shell $(CC) -print-file-name=$(name)))
NOT_IN_PYTHON := -m "not in_process" $(addprefix --ignore ,tests/python $(IN_PYTHON))

SANITISED = $(THIS_CPU) -DTWITE_SANITIZE=address$(COMMA)undefined
FUZZ_SECONDS ?= 60

# The tests leave their models in build/address/seeds, for the fuzz targets.
test-address: test-tools
	@$(call compile,build/address,$(CHECKED) $(SANITISED),all fuzzers)
	cd build/address && ctest $(CTEST)
	rm -rf build/address/seeds
	TWITE_BUILD=build/address TWITE_SEEDS=build/address/seeds $(PYTEST) $(NOT_IN_PYTHON) $(ARGS)
	scripts/fuzz replay build/address $(JOBS)
	TWITE_BUILD=build/address LD_PRELOAD="$(PRELOAD)" ASAN_OPTIONS=detect_leaks=0 \
	  $(PYTEST) $(IN_PYTHON)

fuzz: test-tools
	@$(NEED) clang libclang-rt-dev llvm
	@$(call compile,build/fuzz,-DCMAKE_C_COMPILER=clang -DTWITE_LIBFUZZER=ON $(SANITISED),fuzzers)
	@$(call compile,$(BUILD),$(CHECKED))
	TWITE_BUILD=$(BUILD) TWITE_SEEDS=build/fuzz/seeds \
	  $(PYTEST) $(addprefix tests/,peers onnx ms differential fuzz)
	scripts/fuzz search build/fuzz $(JOBS) $(FUZZ_SECONDS)

# ThreadSanitizer fails to start under the wider address randomisation of newer kernels.
test-threads: test-tools
	@$(call compile,build/threads,-DTWITE_TESTS=ON $(CORE_ONLY) $(NO_VECTORS) -DTWITE_SANITIZE=thread,\
	  $(basename $(notdir $(wildcard tests/core/test_*thread*.c))))
	cd build/threads && $$(setarch -R true 2>/dev/null && echo setarch -R) ctest $(CTEST) -R thread

# The C tests cover the products and the pointwise kernels; these have the other vector routines.
VECTOR_TESTS := $(addprefix tests/peers/test_,$(addsuffix .py,vision recurrent reduction signal))

test-emulated: test-tools
	@$(call compile,build/emulated,-DTWITE_TESTS=ON -DTWITE_DELEGATES=OFF -DTWITE_EMULATE=ON \
	  -DTWITE_WITHOUT_ISAS=$(WITHOUT_ISAS))
	cd build/emulated && ctest $(CTEST)
	TWITE_BUILD=build/emulated $(PYTEST) -m "not in_process" $(VECTOR_TESTS)

QEMU := qemu-aarch64 -cpu max -L /usr/aarch64-linux-gnu

test-arm: test-tools
	@$(NEED) cmake ninja-build pkgconf gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
	@scripts/need-arm-libraries build/arm/libraries
	@$(call compile,build/arm,-DTWITE_TESTS=ON -DCMAKE_TOOLCHAIN_FILE=scripts/aarch64.cmake)
	cd build/arm && ctest $(CTEST)
	TWITE="$(QEMU) build/arm/twite" $(PYTEST) -m "not in_process" $(VECTOR_TESTS)

bench-arm:
	@$(NEED) cmake ninja-build pkgconf gcc libc6-dev qemu-user llvm-19 libstdc++6-arm64-cross \
	  gcc-aarch64-linux-gnu libc6-dev-arm64-cross
	@scripts/need-python $(VENV) requirements/bench.txt
	@scripts/need-arm-libraries build/arm/libraries
	@$(call compile,build/arm,-DTWITE_TESTS=ON -DCMAKE_TOOLCHAIN_FILE=scripts/aarch64.cmake,run_arrays)
	$(call for_cpu,build/arm32,arm-linux-gnueabihf,armhf)
	$(PYTHON) -m bench.arm $(ARGS)

# $(call for_cpu,FOLDER,TRIPLET,DEBIAN_ARCHITECTURE)
define for_cpu
@$(NEED) gcc-$(2) libc6-dev-$(3)-cross qemu-user
@$(call compile,$(1),$(CORE_ONLY) -DTWITE_DRIVERS=ON -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=$(3) -DCMAKE_C_COMPILER=$(2)-gcc -DCMAKE_EXE_LINKER_FLAGS=-static)
endef

# $(call on_cpu,FOLDER,TRIPLET,DEBIAN_ARCHITECTURE,EMULATOR)
define on_cpu
$(call for_cpu,$(1),$(2),$(3))
$(4) $(1)/tests/embedding/test_port
TWITE="$(4) $(1)/tests/embedding/run_arrays" $(PYTHON) -m pytest tests/peers/test_signal.py $(ARGS)
endef

test-cross: test-tools all
	$(call on_cpu,build/arm32,arm-linux-gnueabihf,armhf,qemu-arm -cpu cortex-a7)
	qemu-arm -cpu cortex-r5f build/arm32/tests/embedding/test_port # It has no NEON.
	$(call on_cpu,build/riscv,riscv64-linux-gnu,riscv64,qemu-riscv64)
	[ "$$(uname -m)" != x86_64 ] || TWITE="qemu-x86_64 -cpu Haswell $(BUILD)/twite" \
	  $(PYTHON) -m pytest tests/differential/test_subnormals.py

test-install: test-tools
	@$(NEED) git g++ abigail-tools
	$(PYTHON) -m pytest tests/install $(ARGS)

test-differential: test-tools
	@$(call compile,$(BUILD),$(CHECKED))
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python:tests/peers OPENBLAS_NUM_THREADS=1 \
	  $(PYTHON) -m tests.differential --jobs $(JOBS) $(ARGS)

COVERED := $(CHECKED) $(THIS_CPU) -DCMAKE_BUILD_TYPE=Coverage "-DCMAKE_C_FLAGS=--coverage -Og"

# A line that several instruction sets share counts once. The page is build/coverage/index.html.
coverage: test-tools
	@$(NEED) gcovr
	@$(call compile,build/coverage,$(COVERED))
	find build/coverage -name '*.gcda' -delete
	cd build/coverage && ctest $(CTEST)
	TWITE_BUILD=build/coverage $(PYTEST) $(ARGS)
	gcovr --filter src/ -j $(JOBS) --gcov-ignore-parse-errors --print-summary --fail-under-line 90 \
	  --html-details build/coverage/index.html build/coverage/src

test-tflite-program: test-tools
	@$(call compile,$(BUILD),$(CHECKED),run_tflite)

ORT_HEADERS ?= build/onnxruntime-headers
CHECK_CASES := $(wildcard ../shared/tools/check_cases.py)

# $(call ort_program,FOLDER,CMAKE_FLAGS) builds a program on ONNX Runtime's published C++ API. It
# runs the published models with it, if they lie beside the project.
define ort_program
@$(NEED) g++
@scripts/need-onnxruntime-headers $(ORT_HEADERS)
@$(call compile,$(1),$(CHECKED) $(2) -DORT_HEADERS="$(abspath $(ORT_HEADERS))",run_onnxruntime)
$(if $(CHECK_CASES),$(PYTHON) $(CHECK_CASES) --twite $(1)/tests/clients/run_onnxruntime --format onnx)
endef

test-onnxruntime-program: test-tools
	$(call ort_program,$(BUILD))
	ORT_HEADERS=$(ORT_HEADERS) $(PYTHON) -m pytest tests/clients/test_header.py

test-onnxruntime-address: test-tools
	$(call ort_program,build/address,$(SANITISED))

# The models are kept in build/clients, build/packaged and build/language.
test-clients: test-onnxruntime-program test-onnxruntime-address
	@scripts/need-python $(VENV) requirements/bench.txt
	@$(call compile,$(BUILD),$(CHECKED))
	TWITE_BUILD=$(BUILD) $(PYTHON) -m pytest tests/clients --ignore tests/clients/test_header.py $(ARGS)

# What it downloads and exports is kept in $(BUILD)/models.
test-models: packages all
	@scripts/need-python build/venv-exports requirements/exports.txt
	TWITE_BUILD=$(BUILD) build/venv-exports/bin/python -m pytest -rs tests/models $(ARGS)

# The models that it makes are kept in build/language.
test-language: test-tools
	@$(call compile,$(BUILD),$(WITH_PYTHON))
	@scripts/need-python build/venv-exports requirements/exports.txt
	TWITE_BUILD=$(BUILD) build/venv-exports/bin/python -m pytest -rsP tests/language $(ARGS)

test-training bench-training: test-tools
	@$(call compile,$(BUILD),$(WITH_PYTHON))
	@scripts/need-python build/venv-exports requirements/training.txt
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python build/venv-exports/bin/python -m \
	  $(if $(filter test-%,$@),pytest -rP tests/training,bench.training) $(ARGS)

wheel:
	@$(NEED) $(BUILD_PACKAGES) python3-dev
	@scripts/need-python $(VENV) requirements/wheel.txt
	rm -rf build/wheel
	$(VENV)/bin/pip wheel --quiet --no-deps --wheel-dir build/wheel/bare .
	PATH="$(abspath $(VENV))/bin:$$PATH" auditwheel repair --wheel-dir build/wheel build/wheel/bare/*

test-wheel: wheel
	scripts/check-wheel build/wheel/*.whl

lint: test-tools lint-java lint-web
	@$(NEED) clang-format clang-tidy
	@scripts/need-python $(VENV) requirements/lint.txt
	@$(call compile,$(BUILD),$(CHECKED))
	@clang-format --dry-run --Werror $(C_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(PYTHON) scripts/check_layers.py $(BUILD)
	$(BUILD)/scripts/list_operators > $(BUILD)/operators.md
	diff docs/operators.md $(BUILD)/operators.md || { echo "Run: make docs"; false; }
	$(PYTHON) scripts/clang_tidy.py $(BUILD)

docs: test-tools
	@$(call compile,$(BUILD),$(CHECKED),list_operators)
	$(BUILD)/scripts/list_operators > docs/operators.md

frame-timers:
	@$(NEED) $(BUILD_PACKAGES) python3-dev
	@scripts/need-python $(VENV) requirements/bench.txt
	@$(call compile,$(BUILD),$(WITH_PYTHON) -DTWITE_DRIVERS=ON,twite_python time_frame)

bench: packages all frame-timers
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench $(ARGS)

bench-frames: frame-timers
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.frames $(ARGS)

bench-operators bench-packaged: bench-%: packages all
	@scripts/need-python $(VENV) requirements/bench.txt
	TWITE_BUILD=$(BUILD) $(PYTHON) -m bench.$* $(ARGS)

bench-python bench-classical: bench-%: test-tools
	@$(call compile,$(BUILD),$(WITH_PYTHON))
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.$* $(ARGS)

bench-language: test-tools
	@$(NEED) g++
	@scripts/need-python $(VENV) requirements/language.txt
	@$(call compile,$(BUILD),$(WITH_PYTHON))
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.language $(ARGS)

bench-clients: test-tools
	@scripts/need-python $(VENV) requirements/bench.txt
	@$(call compile,$(BUILD),$(WITH_PYTHON))
	TWITE_BUILD=$(BUILD) PYTHONPATH=$(BUILD)/python $(PYTHON) -m bench.clients $(ARGS)

# The published models are run too, if they lie beside the project.
check-gpu: test-tools
	@$(call compile,$(BUILD),-DTWITE_TESTS=ON)
	@scripts/check-gpu $(BUILD) $(PYTHON) $(CHECK_CASES)

test-tensorrt: test-tools
	@scripts/need-python $(VENV) requirements/tensorrt.txt
	@$(call compile,$(BUILD),-DTWITE_TESTS=ON)
	TWITE_BUILD=$(BUILD) $(PYTEST) tests/tensorrt $(ARGS)

PYTHON37 ?= python3.7

bench-mindspore: packages all
	@scripts/need-python $(VENV) requirements/bench.txt
	@[ -x build/venv-mindspore/bin/pip ] || $(PYTHON37) -m venv build/venv-mindspore || { echo \
	  "MindSpore Lite needs Python 3.7: get it from conda-forge or pyenv, and set PYTHON37"; false; }
	@scripts/need-python build/venv-mindspore requirements/mindspore.txt
	TWITE_BUILD=$(BUILD) $(PYTHON) -m bench.mindspore build/venv-mindspore/bin/python $(ARGS)

# Trains demo/fashion.tflite again.
demo-model:
	@$(NEED) dataset-fashion-mnist
	@scripts/need-python build/venv-models requirements/models.txt
	build/venv-models/bin/python demo/train.py

include scripts/platforms.mk
include scripts/micro.mk

clean:
	rm -rf build $(BUILD)
