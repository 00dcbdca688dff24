// The least that a firmware needs of one of qemu's Cortex-M boards. It talks by semihosting.
#pragma once

#include <stddef.h>
#include <stdint.h>

void board_print(const char *text);
void board_print_number(uint32_t number);

// Files of the host's. Both of the others give how many bytes they could not move.
intptr_t board_open(const char *path, int for_writing);
size_t board_read(intptr_t file, void *bytes, size_t size);
size_t board_write(intptr_t file, const void *bytes, size_t size);

// Calls `run`, and gives its result. Instructions are counted only under `-icount shift=0`, to
// within about 60, and up to 400 million.
typedef struct board_cost {
  uint32_t instructions, stack_bytes;
} board_cost;
int board_measure(int (*run)(void *), void *argument, board_cost *cost);
