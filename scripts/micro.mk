# Models as C, on emulated microcontrollers. The Makefile includes this.
.PHONY: demo-micro test-micro bench-micro

MICRO_PACKAGES := gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm

demo-micro: packages all
	@$(NEED) $(MICRO_PACKAGES)
	@mkdir -p $(BUILD)/micro
	$(BUILD)/twite convert demo/fashion.tflite $(BUILD)/micro/fashion.c
	arm-none-eabi-gcc -mcpu=cortex-m4 -mfloat-abi=hard -O2 -std=c99 -Wall -Wextra -nostartfiles \
	  -T examples/micro/board.ld -I $(BUILD)/micro -o $(BUILD)/micro/firmware \
	  examples/micro/main.c examples/micro/board.c $(BUILD)/micro/fashion.c
	arm-none-eabi-size $(BUILD)/micro/firmware
	qemu-system-arm -M mps2-an386 -display none -semihosting -icount shift=0 \
	  -kernel $(BUILD)/micro/firmware

# Clang compiles for Helium, on which Debian's GCC fails.
test-micro: test-tools all
	@$(NEED) $(MICRO_PACKAGES) clang-22
	TWITE_BUILD=$(BUILD) $(PYTEST) tests/micro $(ARGS)

bench-micro: test-tools all
	@$(NEED) $(MICRO_PACKAGES) clang-22
	TWITE_BUILD=$(BUILD) $(PYTHON) -m bench.micro $(ARGS)
