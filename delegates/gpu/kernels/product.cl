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

// ---- What the tiled kernels share. A tile is `high` × `wide` blocks of 64 × 64.

enum { BLOCK = 64, SIDE = 16, MOST_BLOCKS = 2 };

// Stores 4 × 4 results, or one part of their sums.
INLINE void store_square(const gpu_product_arguments *p, const tile *t, int row, int column,
                         const float4 *sums, FROM(bias), FROM(residual), TO(out)) {
  if (p->parts == 1) {
    store_rows(4, p, t, row, column, sums, bias, residual, out);
    return;
  }
  GLOBAL float *parts = (GLOBAL float *)out + t->part * p->total + t->at.out + column;
  UNROLLED (int r = 0; r < 4; r++)
    if (row + r < p->rows && column < p->columns)
      *(GLOBAL float4 *)(parts + (row + r) * p->out_stride) = sums[r];
}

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
