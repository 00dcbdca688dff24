// Runs net.c on each set of inputs in inputs.bin, and writes the outputs to outputs.bin. Then it
// resets the model and does so again. On a board it prints what the last run cost.
#include "net.h"

#include <string.h>

#ifdef ON_BOARD
#include "board.h"
static uint8_t arena[NET_ARENA_BYTES] __attribute__((aligned(16)));
static board_cost cost;
#define RUN() board_measure(net_run, arena, &cost)
#else
#include <stdio.h>
static _Alignas(16) uint8_t arena[NET_ARENA_BYTES];
#define RUN() net_run(arena)
#define board_open(path, for_writing) (intptr_t) fopen(path, (for_writing) ? "wb" : "rb")
#define board_read(file, bytes, size) ((size)-fread(bytes, 1, size, (FILE *)(file)))
#define board_write(file, bytes, size) ((size)-fwrite(bytes, 1, size, (FILE *)(file)))
#endif

int main(void) {
  const size_t input_bytes[] = {INPUT_BYTES}, output_bytes[] = {OUTPUT_BYTES};
  const intptr_t outputs = board_open("outputs.bin", 1);
  memset(arena, 0x7B, sizeof arena); // No result may depend on what was there.
  for (int pass = 0; pass < PASSES; pass++) {
    const intptr_t inputs = board_open("inputs.bin", 0);
    net_reset(arena);
    for (int run = 0; run < RUNS; run++) {
      memset(arena + NET_STATE_BYTES, 0x35 + run, sizeof arena - NET_STATE_BYTES);
      for (int i = 0; i < NET_INPUTS; i++)
        if (board_read(inputs, net_input(arena, i), input_bytes[i])) return 2;
      if (RUN()) return 3;
      for (int i = 0; i < NET_OUTPUTS; i++)
        if (board_write(outputs, net_output(arena, i), output_bytes[i])) return 4;
    }
  }
#ifdef ON_BOARD
  board_print_number(cost.instructions);
  board_print(" ");
  board_print_number(cost.stack_bytes);
#endif
  return net_input(arena, NET_INPUTS) || net_output(arena, NET_OUTPUTS) ? 5 : 0;
}
