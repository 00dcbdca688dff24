// A whole firmware: it classifies a drawing with demo/fashion.tflite. `make demo-micro` runs
//     twite convert demo/fashion.tflite fashion.c
// and builds the result with this file and board.c, for qemu's mps2-an386, a Cortex-M4.
#include "board.h"
#include "fashion.h"

static const char *const labels[FASHION_OUTPUT_0_COUNT] = {
    "T-shirt", "trousers", "pullover", "dress", "coat",
    "sandal",  "shirt",    "trainer",  "bag",   "ankle boot"};

// Each character stands for two pixels by two.
// clang-format off
static const char drawing[14][15] = {
    "    ######    ",
    "    ######    ",
    "    ######    ",
    "    ######    ",
    "    ##..##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    ",
    "    ##  ##    "};
// clang-format on

static uint8_t arena[FASHION_ARENA_BYTES] __attribute__((aligned(16)));

static void report(const char *before, uint32_t number, const char *after) {
  board_print(before);
  board_print_number(number);
  board_print(after);
}

int main(void) {
  fashion_reset(arena);
  FASHION_INPUT_0_TYPE *pixels = fashion_input(arena, 0);
  for (int i = 0; i < FASHION_INPUT_0_COUNT; i++) {
    const char shade = drawing[i / 28 / 2][i % 28 / 2];
    pixels[i] = shade == '#' ? 200 : shade == '.' ? 90 : 0;
  }
  board_cost cost;
  if (board_measure(fashion_run, arena, &cost)) return 1;

  const FASHION_OUTPUT_0_TYPE *scores = fashion_output(arena, 0);
  int best = 0;
  for (int i = 1; i < FASHION_OUTPUT_0_COUNT; i++)
    if (scores[i] > scores[best]) best = i;
  const float share = (float)(scores[best] - FASHION_OUTPUT_0_ZERO_POINT) * FASHION_OUTPUT_0_SCALE;
  board_print(labels[best]);
  report(": ", (uint32_t)(100 * share), "%\n");
  report("RAM: ", FASHION_ARENA_BYTES, " bytes of arena");
  report(" and ", cost.stack_bytes, " of stack\n");
  report("", cost.instructions, " instructions, under emulation\n");
  return 0;
}
