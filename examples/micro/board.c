#include "board.h"

#include <string.h>

enum { OPEN = 1, PRINT = 4, WRITE = 5, READ = 6, EXIT = 0x20 };

static intptr_t ask_host(int request, const void *arguments) {
  register intptr_t r0 __asm__("r0") = request;
  register const void *r1 __asm__("r1") = arguments;
  __asm__ volatile("bkpt 0xAB" : "+r"(r0) : "r"(r1) : "memory");
  return r0;
}

void board_print(const char *text) { ask_host(PRINT, text); }

void board_print_number(uint32_t number) {
  char digits[11] = {0}, *first = digits + 10;
  do *--first = (char)('0' + number % 10);
  while (number /= 10);
  board_print(first);
}

intptr_t board_open(const char *path, int for_writing) {
  return ask_host(OPEN, (intptr_t[]){(intptr_t)path, for_writing ? 5 : 1, (intptr_t)strlen(path)});
}

size_t board_read(intptr_t file, void *bytes, size_t size) {
  return (size_t)ask_host(READ, (intptr_t[]){file, (intptr_t)bytes, (intptr_t)size});
}

size_t board_write(intptr_t file, const void *bytes, size_t size) {
  return (size_t)ask_host(WRITE, (intptr_t[]){file, (intptr_t)bytes, (intptr_t)size});
}

// SysTick's control, reload and current value. It counts down, in 24 bits.
#define TIMER ((volatile uint32_t *)0xE000E010)
enum { TICK_MASK = 0xFFFFFF, PAINT = 0x5AFE57AC, PAINTED_WORDS = 2048 };

static uint32_t ticks_in_a_million_instructions(void) {
  const uint32_t before = TIMER[2];
  uint32_t turns = 500000;
  __asm__ volatile(".syntax unified\n 1: subs %0, #1\n bne 1b" : "+l"(turns) : : "cc");
  return (before - TIMER[2]) & TICK_MASK;
}

int board_measure(int (*run)(void *), void *argument, board_cost *cost) {
  TIMER[1] = TICK_MASK;
  TIMER[0] = 5;
  const uint32_t unit = ticks_in_a_million_instructions();
  volatile uint32_t *top;
  __asm__ volatile("mov %0, sp" : "=r"(top));
  for (int i = 1; i <= PAINTED_WORDS; i++) top[-i] = PAINT;
  const uint32_t before = TIMER[2];
  const int result = run(argument);
  const uint32_t ticks = (before - TIMER[2]) & TICK_MASK;
  int words = PAINTED_WORDS;
  while (words > 0 && top[-words] == PAINT) words--;
  *cost = (board_cost){unit ? (uint32_t)(ticks * 1000000ULL / unit) : 0, 4 * (uint32_t)words};
  return result;
}

static void stop(int status) {
  for (;;) ask_host(EXIT, (intptr_t[]){0x20026, status});
}

static void fault(void) {
  board_print("The processor has faulted.\n");
  stop(70);
}

// From board.ld.
extern char data_in_flash[], data_start[], data_end[], zeros_end[], stack_top[];
int main(void);
void board_start(void);

void board_start(void) {
#ifdef __ARM_FP
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; // Turns on the floating-point unit.
  __asm__ volatile("dsb\n isb");
#endif
  memcpy(data_start, data_in_flash, (size_t)(data_end - data_start));
  memset(data_end, 0, (size_t)(zeros_end - data_end));
  stop(main());
}

__attribute__((section(".vectors"), used)) static const struct {
  void *stack;
  void (*handlers[3])(void);
} vectors = {stack_top, {board_start, fault, fault}};
