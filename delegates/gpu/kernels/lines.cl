// Reductions, softmax and norms. A group takes several lines, and its threads share each.

typedef struct line {
  int index;
  int first, end; // This thread's first step along the line, and the line's length.
  int start;      // Where the line's first element lies.
  int apart;      // From a thread to the next on the same line.
} line;

// Neighbouring threads read neighbouring elements: of one line if those are adjacent, and
// otherwise of neighbouring lines. A line past the last is empty.
INLINE line line_of(const gpu_line_arguments *p) {
  const int lanes = GROUP / p->slices;
  line l;
  l.apart = p->inner == 1 ? 1 : lanes;
  l.first = THREAD / l.apart % p->slices;
  l.index = GROUP_INDEX * lanes + (p->inner == 1 ? THREAD / p->slices : THREAD % lanes);
  l.end = 0;
  l.start = 0;
  if (l.index >= p->lines) return l;
  int outer = l.index;
  const int inner = peel(&outer, p->inner), share = tiles_of(p->length, p->parts);
  const int skipped = peel(&outer, p->parts) * share;
  l.end = min(share, p->length - skipped);
  l.start = (outer * p->length + skipped) * p->inner + inner;
  return l;
}

#define ALONG(at, p, l)                                                                            \
  for (int step = l.first, at = l.start + step * p.inner; step < l.end;                            \
       step += p.slices, at += p.slices * p.inner)

INLINE float folded(float a, float b, int function) {
  return function == GPU_ADD   ? a + b
         : function == GPU_MUL ? a * b
         : a != a || (function == GPU_MAXIMUM ? a > b : a < b) ? a
                                                               : b;
}

// Gives each thread the fold of its line's values. The whole group must call it.
INLINE float fold_line(float x, int function, int slices, line l, LOCAL float *values) {
  BARRIER();
  values[THREAD] = x;
  BARRIER();
  for (int half_way = slices / 2; half_way > 0; half_way /= 2) {
    if (l.first < half_way)
      values[THREAD] = folded(values[THREAD], values[THREAD + half_way * l.apart], function);
    BARRIER();
  }
  return values[THREAD - l.first * l.apart];
}

// `kind` is the gpu_binary that folds. The result is multiplied by `scale`.
KERNEL(GROUP)
reduce(INPUT(in), INPUT(b), INPUT(c), INPUT(d), OUTPUT(out), const gpu_line_arguments p) {
  SHARED float values[GROUP];
  const line l = line_of(&p);
  float x = p.kind == GPU_MUL ? 1.0f : p.kind == GPU_MAXIMUM ? -INFINITY : INFINITY;
  if (p.kind == GPU_ADD) {
    long_sum sum = {0.0f, 0.0f};
#pragma unroll 4
    ALONG (at, p, l) add_to(&sum, load(in, at));
    x = sum.total;
  } else {
#pragma unroll 4
    ALONG (at, p, l) x = folded(x, load(in, at), p.kind);
  }
  x = fold_line(x, p.kind, p.slices, l, values);
  if (l.index < p.lines && l.first == 0) store(out, l.index, clamped(x * p.scale, p.low, p.high));
}

// Of `scale` × the input. `kind` asks for the logarithm.
KERNEL(GROUP)
softmax(INPUT(in), INPUT(b), INPUT(c), INPUT(d), OUTPUT(out), const gpu_line_arguments p) {
  SHARED float values[GROUP];
  const line l = line_of(&p);
  // The scale's size is applied after the subtraction, which leaves the greatest at exactly 0.
  const float sign = p.scale < 0.0f ? -1.0f : 1.0f, size = fabs(p.scale);
  float most = -INFINITY;
  long_sum own = {0.0f, 0.0f};
  ALONG (at, p, l) most = fmax(most, sign * load(in, at));
  most = fold_line(most, GPU_MAXIMUM, p.slices, l, values);
  ALONG (at, p, l) add_to(&own, exp(size * (sign * load(in, at) - most)));
  const float sum = fold_line(own.total, GPU_ADD, p.slices, l, values);
  ALONG (at, p, l) {
    const float x = size * (sign * load(in, at) - most);
    store(out, at, p.kind ? x - log(sum) : exp(x) / sum);
  }
}

KERNEL(GROUP)
normalise(INPUT(in), INPUT(gain), INPUT(offset), INPUT(d), OUTPUT(out),
          const gpu_line_arguments p) {
  SHARED float values[GROUP];
  const line l = line_of(&p);
  // Elements are measured from the line's first, so that a constant line comes to exactly zero.
  const float first = p.kind == GPU_CENTRED && l.end > 0 ? load(in, l.start) : 0.0f;
  long_sum sum = {0.0f, 0.0f}, own_squares = {0.0f, 0.0f};
  if (p.kind == GPU_CENTRED) ALONG (at, p, l) add_to(&sum, load(in, at) - first);
  const float mean = fold_line(sum.total, GPU_ADD, p.slices, l, values) / (float)p.length;
  ALONG (at, p, l) {
    const float x = load(in, at) - first - mean;
    add_to(&own_squares, x * x);
  }
  const float squares = fold_line(own_squares.total, GPU_ADD, p.slices, l, values);
  const float size = p.kind == GPU_EUCLIDEAN ? fmax(sqrt(squares), p.epsilon)
                                             : sqrt(squares / (float)p.length + p.epsilon);
  ALONG (at, p, l) {
    const int own = p.by_inner ? l.index % p.inner : step;
    float y = (load(in, at) - first - mean) / size;
    if (p.has_gain) y *= load(gain, own);
    if (p.has_offset) y += load(offset, own);
    store(out, at, clamped(y, p.low, p.high));
  }
}

KERNEL(GROUP)
local_norm(INPUT(in), INPUT(b), INPUT(c), INPUT(d), OUTPUT(out), const gpu_local_norm_arguments p) {
  if (INDEX >= p.threads) return;
  const int channel = INDEX % p.depth, last = INDEX + min(p.depth - 1 - channel, p.after);
  float squares = 0.0f;
  for (int at = INDEX - min(channel, p.before); at <= last; at++)
    squares += load(in, at) * load(in, at);
  store(out, INDEX, load(in, INDEX) * pow(p.bias + p.alpha * squares, -p.beta));
}
