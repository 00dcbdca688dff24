// A filter's gradient, as a matrix product whose depth is the pixels. Both operands have the depth
// as their outer axis, so neither is transposed: a block of the narrow one is packed for the second
// cache, and the windows of the wide one are gathered a panel at a time into the first.
#include "train/kernels/routines.h"

#include "cpu/gemm/tile.h"

enum { DEPTH = PANEL > 32 ? 128 : 256 };

// Where a pixel's window begins.
typedef struct corner {
  ptrdiff_t offset;
  int32_t at[TW_MAX_SPATIAL];
} corner;

typedef struct workspace {
  float panel[DEPTH * PANEL];
  float rows[DEPTH * TR_OUTER_ROWS];
  corner corners[DEPTH];
} workspace;

_Static_assert(sizeof(workspace) <= TR_OUTER_SCRATCH, "the scratch is too small");
_Static_assert(TR_OUTER_ROWS % TILE_ROWS == 0 && TR_OUTER_COLUMNS % PANEL == 0, "whole tiles");

typedef struct tile_call {
  const float *rows, *panel;
  size_t row_step, depth, columns, out_step;
  float *out;
  bool adds;
} tile_call;

TW_INLINE void tile(const size_t rows, const size_t vectors, const tile_call *t) {
  vf32 sum[TILE_ROWS][TILE_VECTORS];
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_splat(0);
  const float *a = t->rows, *b = t->panel;
  const size_t step = t->row_step;
  TILE_LOOP (size_t k = t->depth; k > 0; k--, a += step, b += PANEL) {
    vf32 wide[TILE_VECTORS];
    TW_UNROLLED (size_t v = 0; v < vectors; v++) wide[v] = vf32_load(b + v * LANES);
    TW_UNROLLED (size_t r = 0; r < rows; r++) {
      const vf32 x = vf32_splat(a[r]);
      TW_UNROLLED (size_t v = 0; v < vectors; v++) sum[r][v] = vf32_fma(x, wide[v], sum[r][v]);
    }
  }
  float *out = t->out;
  const size_t last = t->columns - (vectors - 1) * LANES, out_step = t->out_step;
  const bool adds = t->adds;
  TW_UNROLLED (size_t r = 0; r < rows; r++)
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      float *to = out + r * out_step + v * LANES;
      const size_t lanes = v + 1 < vectors ? LANES : last;
      vf32_store_up_to(to, adds ? sum[r][v] + vf32_load_up_to(to, lanes) : sum[r][v], lanes);
    }
}

#define DEFINE(rows, vectors)                                                                      \
  static void tile_##rows##x##vectors(const tile_call *t) { tile(rows, vectors, t); }
#define LIST(rows, vectors) tile_##rows##x##vectors,
TILES(DEFINE)
static void (*const tiles[])(const tile_call *) = {TILES(LIST)};

static void find_corners(const tr_outer *p, size_t first, size_t count, corner *corners) {
  const tw_span *s = p->spans;
  int64_t out[TW_MAX_SPATIAL], image = (int64_t)first;
  for (int axis = TW_MAX_SPATIAL; axis-- > 0; image /= s[axis].out) out[axis] = image % s[axis].out;
  for (size_t k = 0; k < count; k++) {
    int64_t pixel = image;
    for (int axis = 0; axis < TW_MAX_SPATIAL; axis++) {
      corners[k].at[axis] = (int32_t)tw_span_at(&s[axis], out[axis], 0);
      pixel = pixel * s[axis].in + corners[k].at[axis];
    }
    corners[k].offset = (ptrdiff_t)pixel * (ptrdiff_t)p->wide_step;
    int axis = TW_MAX_SPATIAL - 1;
    for (; axis >= 0 && ++out[axis] == s[axis].out; axis--) out[axis] = 0;
    image += axis < 0;
  }
}

// `count` columns of one tap. Short runs are written in whole vectors, from left to right.
TW_INLINE void gather_run(const size_t vectors, size_t count, const tr_outer *p, size_t column,
                          size_t depth, const corner *corners, float *to) {
  const tw_span *s = p->spans;
  uint32_t shift[TW_MAX_SPATIAL], extent[TW_MAX_SPATIAL];
  size_t tap = column / p->channels;
  ptrdiff_t offset = (ptrdiff_t)(column % p->channels), step = (ptrdiff_t)p->wide_step;
  for (int axis = TW_MAX_SPATIAL; axis-- > 0; tap /= (size_t)s[axis].size, step *= s[axis].in) {
    shift[axis] = (uint32_t)(tap % (size_t)s[axis].size * (size_t)s[axis].dilation);
    extent[axis] = (uint32_t)s[axis].in;
    offset += (ptrdiff_t)shift[axis] * step;
  }
  const float *wide = p->wide;
  for (const corner *c = corners; c < corners + depth; c++, to += PANEL) {
    bool is_inside = true;
    TW_UNROLLED (int axis = 0; axis < TW_MAX_SPATIAL; axis++)
      is_inside &= (uint32_t)c->at[axis] + shift[axis] < extent[axis];
    const float *from = is_inside ? wide + (c->offset + offset) : NULL;
    TW_UNROLLED (size_t v = 0; v < vectors; v++) {
      const size_t lanes = vectors > 1 ? LANES : count;
      vf32_store_up_to(to + v * LANES,
                       is_inside ? vf32_load_up_to(from + v * LANES, lanes) : vf32_splat(0), lanes);
    }
  }
}

static void gather_panel(const tr_outer *p, size_t column, size_t columns, size_t depth,
                         workspace *w) {
  if (columns % LANES) memset(w->panel, 0, depth * PANEL * sizeof(float));
  for (size_t done = 0, count; done < columns; done += count) {
    count = tw_min(columns - done, p->channels - (column + done) % p->channels);
    if (count == PANEL) {
      gather_run(TILE_VECTORS, PANEL, p, column, depth, w->corners, w->panel);
      return;
    }
    count = tw_min(count, LANES);
    gather_run(1, count, p, column + done, depth, w->corners, w->panel + done);
  }
}

static void pack_rows(const float *from, size_t step, size_t rows, size_t depth, float *to) {
  const size_t whole = rows / TILE_ROWS * TILE_ROWS;
  for (size_t k = 0; k < depth; k++, from += step, to += TILE_ROWS) {
    for (size_t r = 0; r < whole; r += TILE_ROWS)
      memcpy(to + r * depth, from + r, TILE_ROWS * sizeof *to);
    for (size_t r = whole; r < rows; r++) to[whole * depth + r - whole] = from[r];
  }
}

static void multiply_block(const tr_outer *p, size_t pixel, size_t depth, size_t row, size_t rows) {
  workspace *w = p->scratch;
  const float *narrow = p->narrow + pixel * p->narrow_step + row;
  const bool packs = p->end_column - p->first_column > (size_t)2 * PANEL;
  if (packs) pack_rows(narrow, p->narrow_step, rows, depth, w->rows);
  tile_call t = {.panel = w->panel,
                 .row_step = packs ? TILE_ROWS : p->narrow_step,
                 .depth = depth,
                 .out_step = p->out_step,
                 .adds = pixel > p->first_pixel};
  for (size_t column = p->first_column; column < p->end_column; column += PANEL) {
    t.columns = tw_min(PANEL, p->end_column - column);
    gather_panel(p, column, t.columns, depth, w);
    for (size_t r = 0; r < rows; r += TILE_ROWS) {
      t.rows = packs ? w->rows + r * depth : narrow + r;
      t.out = p->out + (row + r) * p->out_step + column;
      // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is a column, and a row.
      tiles[(vectors_for(t.columns) - 1) * TILE_ROWS + tw_min(TILE_ROWS, rows - r) - 1](&t);
    }
  }
}

void TW_ISA(train_outer)(const tr_outer *p) {
  const size_t pixels = p->end_pixel - p->first_pixel;
  const size_t most = tw_div_up(pixels, tw_div_up(pixels, DEPTH));
  for (size_t pixel = p->first_pixel; pixel < p->end_pixel; pixel += most) {
    const size_t depth = tw_min(most, p->end_pixel - pixel);
    find_corners(p, pixel, depth, ((workspace *)p->scratch)->corners);
    for (size_t row = p->first_row; row < p->end_row; row += TR_OUTER_ROWS)
      multiply_block(p, pixel, depth, row, tw_min(TR_OUTER_ROWS, p->end_row - row));
  }
}
