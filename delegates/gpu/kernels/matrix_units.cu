// The tiled products on NVIDIA's tensor cores, for float16 tensors. Products are exact, and sums are
// float32. Both operands are copied to local memory several steps ahead, in chunks of eight values.
// The depth runs on from one tap into the next, so few channels waste nothing. Each of the eight
// warps has 32 × 16 of each block.

#if defined(TILED) && defined(MATRIX_UNITS)

enum { CHUNKS = GPU_MATRIX_QUADS / 2, DEPTH = 8 * CHUNKS, CHUNK_BYTES = 16 };
#define STAGE_BYTES(high, wide) (((high) + (wide)) * BLOCK * CHUNKS * CHUNK_BYTES)
#define STAGES(high, wide) ((high) + (wide) == 4 ? 3 : 4) // All fit in 48 KiB.

// A row's chunks are exchanged, so that eight rows of one column lie in different banks.
INLINE int data_chunk(int row, int chunk) {
  return (row * CHUNKS + (chunk ^ (row / 2 % CHUNKS))) * CHUNK_BYTES;
}
INLINE int weight_chunk(const int high, const int wide, int k, int chunk) {
  return (high * BLOCK * CHUNKS + k * wide * BLOCK / 8 + (chunk ^ (k % 8))) * CHUNK_BYTES;
}

// Starts to copy one quad or two. A place of −1 gives zeros.
INLINE void copy_later(const int quads, unsigned to, FROM(from), int at) {
  from += max(at, 0);
  const int bytes = at < 0 ? 0 : 8 * quads;
  if (quads == 2)
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(to), "l"(from), "r"(bytes));
  else
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8, %2;" : : "r"(to), "l"(from), "r"(bytes));
}

// A quad's place in the depth.
typedef struct cursor {
  int tap_y, tap_x, quad;
} cursor;

INLINE cursor moved_on(const gpu_product_arguments *p, cursor at, int quads) {
  at.quad += quads;
  if (at.quad < p->quads) return at;
  int taps = at.quad;
  at.quad = peel(&taps, max(p->quads, 1));
  taps += at.tap_x;
  at.tap_x = peel(&taps, max(p->x.size, 1));
  at.tap_y += taps;
  return at;
}

INLINE int quad_of(const gpu_product_arguments *p, corner c, cursor at) {
  const int tap = at.tap_y < p->y.size ? tap_of(p, c, at.tap_y, at.tap_x) : -1;
  return tap < 0 ? -1 : tap + 4 * at.quad;
}

INLINE bool is_in_chunks(FROM(from), int strides) {
  return (unsigned long long)from % CHUNK_BYTES == 0 && strides % 8 == 0;
}

// Starts to copy the operands of one step, whose first row of weights is `first`.
INLINE void fetch(const int high, const int wide, const gpu_product_arguments *p, FROM(data),
                  FROM(weights), const corner *corners, int first_column, cursor at, int first,
                  unsigned stage) {
  const unsigned to = stage + data_chunk(THREAD / CHUNKS, THREAD % CHUNKS);
  const int block_bytes = BLOCK * CHUNKS * CHUNK_BYTES;
  if (is_in_chunks(data, p->data_stride | 4 * p->quads)) {
    UNROLLED (int i = 0; i < high; i++)
      copy_later(2, to + i * block_bytes, data, quad_of(p, corners[i], at));
  } else {
    const cursor next = moved_on(p, at, 1);
    UNROLLED (int i = 0; i < high; i++) {
      copy_later(1, to + i * block_bytes, data, quad_of(p, corners[i], at));
      copy_later(1, to + i * block_bytes + 8, data, quad_of(p, corners[i], next));
    }
  }
  const int k = THREAD / 8, row = first + k, depth = 4 * p->quads * p->y.size * p->x.size;
  UNROLLED (int j = 0; j < wide; j++) {
    const int chunk = 8 * j + THREAD % 8, column = first_column + 8 * chunk;
    const int left = row < depth ? p->columns - column : 0, place = row * p->weight_stride + column;
    const unsigned to = stage + weight_chunk(high, wide, k, chunk);
    if (is_in_chunks(weights, p->weight_stride)) {
      copy_later(2, to, weights, left > 0 ? place : -1);
    } else {
      copy_later(1, to, weights, left > 0 ? place : -1);
      copy_later(1, to + 8, weights, left > 4 ? place + 4 : -1);
    }
  }
}

// A warp's 16 × 16 values, from the row that each of its threads names.
INLINE uint4 load_square(const bool turns, unsigned from) {
  uint4 x;
  if (turns)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w) : "r"(from));
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(x.x), "=r"(x.y), "=r"(x.z), "=r"(x.w) : "r"(from));
  return x;
}

// 16 × 8 sums. A thread has two neighbours in one row, and the two that are eight rows down.
INLINE void multiply_add(float4 *sum, uint4 x, unsigned first, unsigned second) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
      "{%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sum->x), "+f"(sum->y), "+f"(sum->z), "+f"(sum->w)
      : "r"(x.x), "r"(x.y), "r"(x.z), "r"(x.w), "r"(first), "r"(second));
}

INLINE void multiply_step(const int high, const int wide, unsigned stage, float4 (*sums)[4]) {
  const int lane = THREAD % 32, down = THREAD / 128 * 32, across = THREAD / 32 % 4 * 2;
  UNROLLED (int chunk = 0; chunk < CHUNKS; chunk += 2) {
    uint4 w[MOST_BLOCKS];
    UNROLLED (int j = 0; j < wide; j++)
      w[j] = load_square(true, stage + weight_chunk(high, wide, 8 * chunk + lane % 16,
                                                    8 * j + across + lane / 16));
    UNROLLED (int i = 0; i < 2 * high; i++) {
      const int row = i / 2 * BLOCK + down + i % 2 * 16 + lane % 16;
      const uint4 x = load_square(false, stage + data_chunk(row, chunk + lane / 16));
      UNROLLED (int j = 0; j < wide; j++) {
        multiply_add(&sums[i / 2 * wide + j][i % 2 * 2], x, w[j].x, w[j].y);
        multiply_add(&sums[i / 2 * wide + j][i % 2 * 2 + 1], x, w[j].z, w[j].w);
      }
    }
  }
}

// Through local memory, a block's sums come to the threads that store them, 4 × 4 to each.
INLINE void regroup(float4 *sums, float *room) {
  const int stride = BLOCK + 8, lane = THREAD % 32;
  float *to = room + (THREAD / 128 * 32 + lane / 4) * stride + THREAD / 32 % 4 * 16 + lane % 4 * 2;
  BARRIER();
  UNROLLED (int i = 0; i < 4; i++) {
    float *at = to + i / 2 * 16 * stride + i % 2 * 8;
    *(float2 *)at = make_float2(sums[i].x, sums[i].y);
    *(float2 *)(at + 8 * stride) = make_float2(sums[i].z, sums[i].w);
  }
  BARRIER();
  UNROLLED (int r = 0; r < 4; r++)
    sums[r] = *(float4 *)(room + (THREAD / SIDE * 4 + r) * stride + THREAD % SIDE * 4);
}

template <int high, int wide>
INLINE void multiply_tile(const gpu_product_arguments *p, FROM(data), FROM(weights), FROM(bias),
                          FROM(residual), TO(out)) {
  enum { AHEAD = STAGES(high, wide) - 1, BYTES = STAGE_BYTES(high, wide) };
  SHARED float4 room[(AHEAD + 1) * BYTES / sizeof(float4)];
  const unsigned stages = (unsigned)__cvta_generic_to_shared(room);
  const tile t = tile_of(p, high * BLOCK, wide * BLOCK);
  corner corners[MOST_BLOCKS];
  UNROLLED (int i = 0; i < high; i++) corners[i] = corner_of(p, t.row + i * BLOCK + THREAD / CHUNKS);
  const int all_steps = tiles_of(p->quads * p->y.size * p->x.size, GPU_MATRIX_QUADS);
  const int share = tiles_of(all_steps, p->parts), first = t.part * share;
  const int steps = min(share, all_steps - first);
  cursor at = moved_on(p, {0, 0, 0}, first * GPU_MATRIX_QUADS + THREAD % CHUNKS * 2);

  float4 sums[high * wide][4];
  UNROLLED (int block = 0; block < high * wide; block++)
    UNROLLED (int i = 0; i < 4; i++) sums[block][i] = splat(0.0f);
  // Each turn starts one step's copies, and multiplies the step that was started AHEAD turns before.
  for (int step = 0, slot = 0; step < steps + AHEAD; step++) {
    if (step >= AHEAD) {
      asm volatile("cp.async.wait_group %0;" : : "n"(AHEAD - 1) : "memory");
      BARRIER();
    }
    if (step < steps) {
      fetch(high, wide, p, data + t.at.a, weights + t.at.b, corners, t.column, at,
            (first + step) * DEPTH, stages + slot * BYTES);
      at = moved_on(p, at, GPU_MATRIX_QUADS);
    }
    asm volatile("cp.async.commit_group;" : : : "memory");
    slot = slot == AHEAD ? 0 : slot + 1;
    if (step >= AHEAD) multiply_step(high, wide, stages + slot * BYTES, sums);
  }

  // The blocks move up in turn, so that one copy of the epilogue serves them all.
#pragma unroll 1
  for (int block = 0; block < high * wide; block++) {
    regroup(sums[0], (float *)room);
    store_square(p, &t, t.row + block / wide * BLOCK + THREAD / SIDE * 4,
                 t.column + block % wide * BLOCK + THREAD % SIDE * 4, sums[0], bias, residual, out);
    UNROLLED (int b = 1; b < high * wide; b++)
      UNROLLED (int r = 0; r < 4; r++) sums[b - 1][r] = sums[b][r];
  }
}

// The smallest tile serves the layers that wait for memory, so more of its groups share a unit.
#define TILED_PRODUCT(name, high, wide, groups)                                                    \
  extern "C" __global__ void __launch_bounds__(GPU_TILE_THREADS, groups)                           \
  name(INPUT(data), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),                     \
       const gpu_product_arguments p) {                                                            \
    multiply_tile<high, wide>(&p, data, weights, bias, residual, out);                             \
  }

TILED_PRODUCT(product_64x64, 1, 1, 4)
TILED_PRODUCT(product_128x64, 2, 1, 3)
TILED_PRODUCT(product_128x128, 2, 2, 2)

#endif
