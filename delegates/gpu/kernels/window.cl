// Sliding windows over channels-last images. A thread makes one quad of channels.

typedef struct pixel {
  int image, y, x, channel;
} pixel;

INLINE pixel pixel_of(int index, int height, int width, int channels) {
  pixel at;
  at.channel = 4 * peel(&index, tiles_of(channels, 4));
  at.x = peel(&index, width);
  at.y = peel(&index, height);
  at.image = index;
  return at;
}

INLINE int input_place(const gpu_window_arguments *p, pixel at, int y, int x) {
  return ((at.image * p->y.in + y) * p->x.in + x) * p->channels + at.channel;
}

INLINE int output_place(const gpu_window_arguments *p, pixel at) {
  return ((at.image * p->y.out + at.y) * p->x.out + at.x) * p->channels + at.channel;
}

INLINE int tap_at(const gpu_span *span, int out, int tap) {
  return out * span->stride + tap * span->dilation - span->before;
}

// The weights are [taps, channels].
KERNEL(GROUP)
depthwise(INPUT(in), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),
          const gpu_window_arguments p) {
  if (INDEX >= p.threads) return;
  const pixel at = pixel_of(INDEX, p.y.out, p.x.out, p.channels);
  const int count = p.channels - at.channel;
  float4 sum = splat(0.0f);
  for (int tap_y = 0; tap_y < p.y.size; tap_y++) {
    for (int tap_x = 0; tap_x < p.x.size; tap_x++) {
      const int y = tap_at(&p.y, at.y, tap_y), x = tap_at(&p.x, at.x, tap_x);
      if (!within(y, p.y.in) || !within(x, p.x.in)) continue;
      const int tap = (tap_y * p.x.size + tap_x) * p.channels + at.channel;
      sum = sum + load_up_to(in, input_place(&p, at, y, x), count) * load_up_to(weights, tap, count);
    }
  }
  store_result(&p.epilogue, sum, bias, at.channel, residual, out, output_place(&p, at), count);
}

// The usual square filters on whole quads. Neighbouring outputs share what is loaded.
INLINE void square_depthwise(const int size, const int stride, const gpu_window_arguments *p,
                             FROM(in), FROM(weights), FROM(bias), FROM(residual), TO(out)) {
  if (INDEX >= p->threads) return;
  pixel at = pixel_of(INDEX, p->y.out, tiles_of(p->x.out, GPU_DEPTHWISE_COLUMNS), p->channels);
  at.x *= GPU_DEPTHWISE_COLUMNS;
  float4 sums[GPU_DEPTHWISE_COLUMNS];
  UNROLLED (int c = 0; c < GPU_DEPTHWISE_COLUMNS; c++) sums[c] = splat(0.0f);
  UNROLLED (int tap_y = 0; tap_y < size; tap_y++) {
    const int y = tap_at(&p->y, at.y, tap_y);
    float4 row[5 + 2 * (GPU_DEPTHWISE_COLUMNS - 1)];
    UNROLLED (int i = 0; i < size + stride * (GPU_DEPTHWISE_COLUMNS - 1); i++) {
      const int x = at.x * stride - p->x.before + i;
      row[i] = within(y, p->y.in) && within(x, p->x.in) ? load_quad(in, input_place(p, at, y, x))
                                                        : splat(0.0f);
    }
    UNROLLED (int tap_x = 0; tap_x < size; tap_x++) {
      const float4 w = load_quad(weights, (tap_y * size + tap_x) * p->channels + at.channel);
      UNROLLED (int c = 0; c < GPU_DEPTHWISE_COLUMNS; c++)
        sums[c] = sums[c] + row[c * stride + tap_x] * w;
    }
  }
  UNROLLED (int c = 0; c < GPU_DEPTHWISE_COLUMNS; c++, at.x++)
    if (at.x < p->x.out)
      store_result(&p->epilogue, sums[c], bias, at.channel, residual, out, output_place(p, at), 4);
}

#define SQUARE_DEPTHWISE(name, size, stride)                                                       \
  KERNEL(GROUP)                                                                                    \
  name(INPUT(in), INPUT(weights), INPUT(bias), INPUT(residual), OUTPUT(out),                       \
       const gpu_window_arguments p) {                                                             \
    square_depthwise(size, stride, &p, in, weights, bias, residual, out);                          \
  }

SQUARE_DEPTHWISE(depthwise_3, 3, 1)
SQUARE_DEPTHWISE(depthwise_3_by_2, 3, 2)
SQUARE_DEPTHWISE(depthwise_5, 5, 1)
SQUARE_DEPTHWISE(depthwise_5_by_2, 5, 2)

// The input whose tap lands on an output of a transposed convolution, or −1.
INLINE int source_of(const gpu_span *span, int out, int tap) {
  int moved = out + span->before - tap * span->dilation;
  return moved < 0 || peel(&moved, span->stride) || moved >= span->in ? -1 : moved;
}

// Ends a transposed convolution. A product has made each input pixel's whole patch, as [groups,
// taps, the group's channels in whole quads], and this adds up those that overlap.
KERNEL(GROUP)
overlap(INPUT(patches), INPUT(b), INPUT(bias), INPUT(residual), OUTPUT(out),
        const gpu_window_arguments p) {
  if (INDEX >= p.threads) return;
  const int width = 4 * tiles_of(p.group_channels, 4), groups = p.channels / p.group_channels;
  pixel at = pixel_of(INDEX, p.y.out, p.x.out, groups * width);
  int group = at.channel;
  const int channel = peel(&group, width);
  float4 sum = splat(0.0f);
  for (int tap_y = 0; tap_y < p.y.size; tap_y++) {
    const int y = source_of(&p.y, at.y, tap_y);
    for (int tap_x = 0; y >= 0 && tap_x < p.x.size; tap_x++) {
      const int x = source_of(&p.x, at.x, tap_x);
      if (x < 0) continue;
      const int patch = ((at.image * p.y.in + y) * p.x.in + x) * groups + group;
      const int tap = (patch * p.y.size + tap_y) * p.x.size + tap_x;
      sum = sum + load_quad(patches, tap * width + channel);
    }
  }
  at.channel = group * p.group_channels + channel;
  store_result(&p.epilogue, sum, bias, at.channel, residual, out, output_place(&p, at),
         p.group_channels - channel);
}

// How many of a window's taps lie before `end`.
INLINE int taps_before(const gpu_span *span, int out, int end) {
  return min(tiles_of(max(end - tap_at(span, out, 0), 0), span->dilation), span->size);
}

INLINE float mean_of(float sum, float count, int kind) {
  const float mean = count > 0.0f ? sum / count : 0.0f;
  return kind == GPU_POOL_MEAN ? mean : sqrt(mean);
}

INLINE void add_quad_to(long_sum *sums, float4 q) {
  add_to(&sums[0], q.x);
  add_to(&sums[1], q.y);
  add_to(&sums[2], q.z);
  add_to(&sums[3], q.w);
}

KERNEL(GROUP)
pool(INPUT(in), INPUT(b), INPUT(c), INPUT(d), OUTPUT(out), const gpu_window_arguments p) {
  if (INDEX >= p.threads) return;
  const pixel at = pixel_of(INDEX, p.y.out, p.x.out, p.channels);
  const int count = p.channels - at.channel;
  const int top = taps_before(&p.y, at.y, 0), bottom = taps_before(&p.y, at.y, p.y.in);
  const int left = taps_before(&p.x, at.x, 0), right = taps_before(&p.x, at.x, p.x.in);
  float4 q = splat(-INFINITY);
  long_sum sums[4] = {{0.0f, 0.0f}, {0.0f, 0.0f}, {0.0f, 0.0f}, {0.0f, 0.0f}};
  for (int tap_y = top; tap_y < bottom; tap_y++) {
    for (int tap_x = left; tap_x < right; tap_x++) {
      const int place = input_place(&p, at, tap_at(&p.y, at.y, tap_y), tap_at(&p.x, at.x, tap_x));
      const float4 x = load_up_to(in, place, count);
      if (p.kind == GPU_POOL_MAX)
        q = QUAD(fmax(q.x, x.x), fmax(q.y, x.y), fmax(q.z, x.z), fmax(q.w, x.w));
      else
        add_quad_to(sums, p.kind == GPU_POOL_ROOT_MEAN_SQUARE ? x * x : x);
    }
  }
  if (p.kind != GPU_POOL_MAX) q = QUAD(sums[0].total, sums[1].total, sums[2].total, sums[3].total);
  const float taps = p.counts_padding ? (float)taps_before(&p.y, at.y, p.y_end) *
                                            (float)taps_before(&p.x, at.x, p.x_end)
                                      : (float)(bottom - top) * (float)(right - left);
  if (p.kind != GPU_POOL_MAX && p.kind != GPU_POOL_SUM) q = EACH(mean_of, q, taps, p.kind);
  store_up_to(out, output_place(&p, at), count, EACH(clamped, q, p.epilogue.low, p.epilogue.high));
}

// With no weight the second is not read, so that an infinity there makes no NaN.
INLINE float4 blend_columns(const gpu_window_arguments *p, FROM(in), pixel at, int y, gpu_tap x) {
  const int count = p->channels - at.channel;
  const float4 low = load_up_to(in, input_place(p, at, y, x.low), count);
  if (x.weight == 0.0f) return low;
  return (1.0f - x.weight) * low + x.weight * load_up_to(in, input_place(p, at, y, x.high), count);
}

// The taps are those of the output's rows, and then of its columns.
KERNEL(GROUP)
resize(INPUT(in), GLOBAL const gpu_tap *taps, INPUT(c), INPUT(d), OUTPUT(out),
       const gpu_window_arguments p) {
  if (INDEX >= p.threads) return;
  const pixel at = pixel_of(INDEX, p.y.out, p.x.out, p.channels);
  const gpu_tap y = taps[at.y], x = taps[p.y.out + at.x];
  float4 q = blend_columns(&p, in, at, y.low, x);
  if (y.weight != 0.0f) q = (1.0f - y.weight) * q + y.weight * blend_columns(&p, in, at, y.high, x);
  store_up_to(out, output_place(&p, at), p.channels - at.channel, q);
}
