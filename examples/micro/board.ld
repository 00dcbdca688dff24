/* For mps2-an386, unless FLASH and RAM are given by --defsym. The vectors are always at 0. */
ENTRY(board_start)
SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .text (DEFINED(FLASH) ? FLASH : 0x40) : { *(.text*) *(.rodata*) }
  .ARM.exidx : { *(.ARM.exidx*) }
  data_in_flash = ALIGN(8);
  /* The stack comes first, so that an overflow faults. */
  stack_top = (DEFINED(RAM) ? RAM : 0x20000000) + 16K;
  .data stack_top : AT(data_in_flash) { data_start = .; *(.data*) data_end = .; }
  .bss data_end : { *(.bss*) *(COMMON) zeros_end = .; }
}
