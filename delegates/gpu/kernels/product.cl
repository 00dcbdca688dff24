// Convolutions and matrix products. A row of the output is a pixel, whose window is read in place.
// The weights have a row for each tap and input channel. Input channels and the weights' columns
// are padded with zeros to whole quads.

// Where a row's window begins. One past the last row lies wholly outside the image.
typedef struct corner {
  int image, y, x;
} corner;

INLINE corner corner_of(const gpu_product_arguments *p, int row) {
  corner c = {0, p->y.in, 0};
  if (row >= p->rows) return c;
  c.x = peel(&row, p->x.out) * p->x.stride - p->x.before;
  c.y = peel(&row, p->y.out) * p->y.stride - p->y.before;
  c.image = row * p->y.in;
  return c;
}

// Where a tap's channels begin, or −1 in the padding.
INLINE int tap_of(const gpu_product_arguments *p, corner c, int tap_y, int tap_x) {
  const int y = c.y + tap_y * p->y.dilation, x = c.x + tap_x * p->x.dilation;
  if (!within(y, p->y.in) || !within(x, p->x.in)) return -1;
  return ((c.image + y) * p->x.in + x) * p->data_stride;
}

// ---- Direct: each thread reads its own operands through the cache.

INLINE void sum_directly(const gpu_product_arguments *p, FROM(data), FROM(weights), int row,
                         int slice, int slices, float4 *sums) {
  corner corners[GPU_PRODUCT_ROWS];
  UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++) corners[r] = corner_of(p, row + r);
  for (int tap_y = 0; tap_y < p->y.size; tap_y++) {
    for (int tap_x = 0; tap_x < p->x.size; tap_x++) {
      int taps[GPU_PRODUCT_ROWS];
      UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++) taps[r] = tap_of(p, corners[r], tap_y, tap_x);
      const int first = (tap_y * p->x.size + tap_x) * p->quads;
#pragma unroll 2
      for (int q = slice; q < p->quads; q += slices) {
        float4 w[4];
        UNROLLED (int k = 0; k < 4; k++)
          w[k] = load_quad(weights, (4 * (first + q) + k) * p->weight_stride);
        UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++) {
          const float4 x = taps[r] < 0 ? splat(0.0f) : load_quad(data, taps[r] + 4 * q);
          sums[r] = sums[r] + x.x * w[0] + x.y * w[1] + x.z * w[2] + x.w * w[3];
        }
      }
    }
  }
}

// The part of the output that a group makes.
typedef struct tile {
  int row, column, matrix, part;
  places at;
} tile;

INLINE tile tile_of(const gpu_product_arguments *p, int height, int width) {
  int index = GROUP_INDEX;
  tile t;
  t.column = peel(&index, p->column_tiles) * width;
  t.row = peel(&index, p->row_tiles) * height;
  t.part = peel(&index, p->parts);
  t.matrix = index;
  t.at = places_at(&p->matrices, index);
  return t;
}

// Applies the epilogue to, and stores, four columns in each of `rows` rows, which are at most four.
INLINE void store_rows(const int rows, const gpu_product_arguments *p, const tile *t, int row,
                        int column, const float4 *sums, FROM(bias), FROM(residual), TO(out)) {
  if (row >= p->rows || column >= p->columns) return;
  const int count = p->columns - column, at = t->at.out + row * p->out_stride + column;
  const float4 biases = operand(p->epilogue.biased, bias, t->matrix * p->bias_stride + column, count);
  float4 residuals[4];
  UNROLLED (int r = 0; r < rows; r++)
    residuals[r] =
        operand(p->epilogue.adds && row + r < p->rows, residual, at + r * p->out_stride, count);
  UNROLLED (int r = 0; r < rows; r++)
    if (row + r < p->rows)
      store_up_to(out, at + r * p->out_stride, count,
                  apply_epilogue(&p->epilogue, sums[r], biases, residuals[r]));
}

KERNEL(GROUP)
product_direct(INPUT(data), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),
               const gpu_product_arguments p) {
  const tile t = tile_of(&p, p.down * GPU_PRODUCT_ROWS, p.across * 4);
  int thread = THREAD;
  const int column = t.column + 4 * peel(&thread, p.across);
  const int row = t.row + GPU_PRODUCT_ROWS * thread;
  if (row >= p.rows || column >= p.columns) return;
  float4 sums[GPU_PRODUCT_ROWS];
  UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++) sums[r] = splat(0.0f);
  sum_directly(&p, data + t.at.a, weights + t.at.b + column, row, 0, 1, sums);
  store_rows(GPU_PRODUCT_ROWS, &p, &t, row, column, sums, bias, residual, out);
}

// For outputs too few to fill the device: several threads take a slice each of the same sums.
KERNEL(GROUP)
product_sliced(INPUT(data), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),
               const gpu_product_arguments p) {
  SHARED float4 partial[GROUP * GPU_PRODUCT_ROWS];
  const tile t = tile_of(&p, p.down * GPU_PRODUCT_ROWS, p.across * 4);
  const int slices = GROUP / (p.across * p.down), quads = p.across * p.down * GPU_PRODUCT_ROWS;
  int slice = THREAD;
  const int x = peel(&slice, p.across), y = GPU_PRODUCT_ROWS * peel(&slice, p.down);
  float4 sums[GPU_PRODUCT_ROWS];
  UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++) sums[r] = splat(0.0f);
  if (t.row + y < p.rows && t.column + 4 * x < p.columns)
    sum_directly(&p, data + t.at.a, weights + t.at.b + t.column + 4 * x, t.row + y, slice, slices,
                 sums);
  UNROLLED (int r = 0; r < GPU_PRODUCT_ROWS; r++)
    partial[slice * quads + (y + r) * p.across + x] = sums[r];
  BARRIER();
  for (int q = THREAD; q < quads; q += GROUP) {
    float4 sum = partial[q];
    for (int s = 1; s < slices; s++) sum = sum + partial[s * quads + q];
    int row = q;
    const int column = 4 * peel(&row, p.across);
    store_rows(1, &p, &t, t.row + row, t.column + column, &sum, bias, residual, out);
  }
}

#ifdef TILED

// ---- Tiled: a group stages both operands in local memory, and fetches the next of each while it
// multiplies. A tile is `high` × `wide` blocks of 64 × 64, and a thread has 4 × 4 of each block.

enum { BLOCK = 64, SIDE = 16, DEPTH = 4 * GPU_TILE_QUADS, MOST_BLOCKS = 2 };

// The quads in a row of staged data. The spare one spreads a column over the memory's banks.
#define DATA_ROW(high) ((high) * SIDE + 1)

typedef struct cursor {
  int tap_y, tap_x, next_quad;
} cursor;

INLINE void fetch(const int high, const int wide, const gpu_product_arguments *p, FROM(data),
                  FROM(weights), const corner *corners, int first_column, cursor *at, float4 *x,
                  float4 *w) {
  const int q = at->next_quad + THREAD % GPU_TILE_QUADS;
  const int k = 4 * at->next_quad + THREAD / SIDE;
  UNROLLED (int i = 0; i < high; i++) {
    const int tap = tap_of(p, corners[i], at->tap_y, at->tap_x);
    x[i] = tap >= 0 && q < p->quads ? load_quad(data, tap + 4 * q) : splat(0.0f);
  }
  const int row = (at->tap_y * p->x.size + at->tap_x) * 4 * p->quads + k;
  UNROLLED (int j = 0; j < wide; j++) {
    const int column = first_column + j * BLOCK + THREAD % SIDE * 4;
    w[j] = k < 4 * p->quads && column < p->columns
               ? load_quad(weights, row * p->weight_stride + column)
               : splat(0.0f);
  }
  at->next_quad += GPU_TILE_QUADS;
  if (at->next_quad < p->quads) return;
  at->next_quad = 0;
  if (++at->tap_x < p->x.size) return;
  at->tap_x = 0;
  at->tap_y++;
}

INLINE void stage(const int high, const int wide, const float4 *x, const float4 *w,
                  LOCAL float4 *staged_data, LOCAL float4 *staged_weights) {
  const int stride = 4 * DATA_ROW(high);
  UNROLLED (int i = 0; i < high; i++) {
    LOCAL float *to = (LOCAL float *)staged_data + THREAD % GPU_TILE_QUADS * 4 * stride +
                      i * BLOCK + THREAD / GPU_TILE_QUADS;
    to[0] = x[i].x;
    to[stride] = x[i].y;
    to[2 * stride] = x[i].z;
    to[3 * stride] = x[i].w;
  }
  UNROLLED (int j = 0; j < wide; j++)
    staged_weights[(THREAD / SIDE * wide + j) * SIDE + THREAD % SIDE] = w[j];
}

INLINE void store_part(const gpu_product_arguments *p, const tile *t, int row, int column,
                       const float4 *sums, GLOBAL float *parts) {
  const int at = t->part * p->total + t->at.out + column;
  UNROLLED (int r = 0; r < 4; r++)
    if (row + r < p->rows && column < p->columns)
      *(GLOBAL float4 *)(parts + at + (row + r) * p->out_stride) = sums[r];
}

INLINE void multiply_tile(const int high, const int wide, const gpu_product_arguments *p,
                          FROM(data), FROM(weights), FROM(bias), FROM(residual), TO(out),
                          LOCAL float4 *staged_data, LOCAL float4 *staged_weights) {
  const tile t = tile_of(p, high * BLOCK, wide * BLOCK);
  // Each 32 threads cover 8 × 4 places, so that they read few different quads.
  const int across = THREAD % 8 + THREAD / 32 % 2 * 8, down = THREAD / 8 % 4 + THREAD / 64 * 4;
  corner corners[MOST_BLOCKS];
  UNROLLED (int i = 0; i < high; i++)
    corners[i] = corner_of(p, t.row + i * BLOCK + THREAD / GPU_TILE_QUADS);
  const int tap_steps = tiles_of(p->quads, GPU_TILE_QUADS);
  const int all_steps = tap_steps * p->y.size * p->x.size, share = tiles_of(all_steps, p->parts);
  int first = t.part * share;
  const int steps = min(share, all_steps - first);
  cursor at;
  at.next_quad = peel(&first, tap_steps) * GPU_TILE_QUADS;
  at.tap_x = peel(&first, p->x.size);
  at.tap_y = first;

  float4 sums[MOST_BLOCKS * MOST_BLOCKS][4], x[MOST_BLOCKS], w[MOST_BLOCKS];
  UNROLLED (int block = 0; block < high * wide; block++)
    UNROLLED (int r = 0; r < 4; r++) sums[block][r] = splat(0.0f);
  fetch(high, wide, p, data + t.at.a, weights + t.at.b, corners, t.column, &at, x, w);
  for (int step = 1; step <= steps; step++) {
    stage(high, wide, x, w, staged_data, staged_weights);
    BARRIER();
    if (step < steps)
      fetch(high, wide, p, data + t.at.a, weights + t.at.b, corners, t.column, &at, x, w);
    UNROLLED (int k = 0; k < DEPTH; k++) {
      UNROLLED (int i = 0; i < high; i++) {
        const float4 a = staged_data[k * DATA_ROW(high) + i * SIDE + down];
        UNROLLED (int j = 0; j < wide; j++) {
          const float4 b = staged_weights[(k * wide + j) * SIDE + across];
          sums[i * wide + j][0] = sums[i * wide + j][0] + a.x * b;
          sums[i * wide + j][1] = sums[i * wide + j][1] + a.y * b;
          sums[i * wide + j][2] = sums[i * wide + j][2] + a.z * b;
          sums[i * wide + j][3] = sums[i * wide + j][3] + a.w * b;
        }
      }
    }
    BARRIER();
  }

  // The blocks move up in turn, so that one copy of the epilogue serves them all.
#pragma unroll 1
  for (int block = 0; block < high * wide; block++) {
    const int row = t.row + block / wide * BLOCK + 4 * down;
    const int column = t.column + block % wide * BLOCK + 4 * across;
    if (p->parts == 1)
      store_rows(4, p, &t, row, column, sums[0], bias, residual, out);
    else
      store_part(p, &t, row, column, sums[0], (GLOBAL float *)out);
    UNROLLED (int b = 1; b < high * wide; b++)
      UNROLLED (int r = 0; r < 4; r++) sums[b - 1][r] = sums[b][r];
  }
}

#define TILED_PRODUCT(name, high, wide)                                                            \
  KERNEL(GPU_TILE_THREADS)                                                                         \
  name(INPUT(data), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),                     \
       const gpu_product_arguments p) {                                                            \
    SHARED float4 staged_data[DEPTH * DATA_ROW(high)], staged_weights[DEPTH * wide * SIDE];        \
    multiply_tile(high, wide, &p, data, weights, bias, residual, out, staged_data,                 \
                  staged_weights);                                                                 \
  }

TILED_PRODUCT(product_64x64, 1, 1)
TILED_PRODUCT(product_128x64, 2, 1)
TILED_PRODUCT(product_128x128, 2, 2)

// Adds up the parts of a tiled product, always in the same order.
KERNEL(GROUP)
product_parts(GLOBAL const float4 *__restrict parts, INPUT(b), INPUT(bias), INPUT(residual),
              OUTPUT(out), const gpu_product_arguments p) {
  if (INDEX >= p.total / 4) return;
  float4 sum = parts[INDEX];
#pragma unroll 4
  for (int part = 1; part < p.parts; part++) sum = sum + parts[part * (p.total / 4) + INDEX];
  store_result(&p.epilogue, sum, bias, 4 * INDEX % p.out_stride, residual, out, 4 * INDEX, 4);
}

#endif
