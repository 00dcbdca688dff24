// Defines `multiply` over the tile that has been included, for weights of WEIGHT_SIZE bytes.
#pragma once

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const place *at) {                                           \
    if ((rows) <= TILE_HEIGHT) tile(rows, vectors, WEIGHT_SIZE, at);                               \
  }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static void (*const tiles[])(const place *) = {TILES(LIST)};

static void multiply(const tw_gemm_i8 *given) {
  const tw_gemm_i8 g = *given;
  const size_t steps = tw_div_up(g.depth, GROUP), step_bytes = (size_t)PANEL * GROUP * WEIGHT_SIZE;
  place at = {.stride = g.stride,
              .runs = g.runs,
              .steps = steps,
              .sums_stride = g.sums_stride,
              .ahead_step = prefetch_step(step_bytes, g.rows)};
  for (size_t column = 0; column < g.columns; column += PANEL) {
    void (*const *by_rows)(const place *) =
        tiles + (vectors_for(g.columns - column) - 1) * TILE_ROWS;
    at.operands = g.operands;
    at.panel = g.panels + column * steps * GROUP * WEIGHT_SIZE;
    at.sums = g.sums + column;
    at.ahead = (uintptr_t)at.panel + steps * step_bytes;
    for (size_t left = g.rows, rows; left > 0; left -= rows, at.ahead += at.ahead_step * steps) {
      rows = tile_height(left);
      at.row = g.rows - left;
      by_rows[rows - 1](&at);
      at.operands += rows * g.stride;
      at.sums += rows * g.sums_stride;
    }
  }
}
