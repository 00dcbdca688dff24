// Every operator that only moves elements, and the packing of operands.

// The index that a place beyond an axis reads.
INLINE int beyond(int at, int length, int edge) {
  if (edge == GPU_REPEAT || length == 1) return at < 0 ? 0 : length - 1;
  const int twice = edge == GPU_SYMMETRIC; // The element at the edge.
  const int period = edge == GPU_WRAP ? length : 2 * (length - 1 + twice);
  const int rest = at % period, phase = rest < 0 ? rest + period : rest;
  return phase < length ? phase : period - twice - phase;
}

KERNEL(GROUP)
move(INPUT(in), INPUT(filler), INPUT(c), INPUT(d), OUTPUT(out), const gpu_move_arguments p) {
  int index = INDEX, from = p.from, to = p.to;
  if (index >= p.threads) return;
  bool fills = false;
  UNROLLED (int i = 0; i < GPU_RANK; i++) {
    if (i >= p.loops.rank) break;
    const int digit = peel(&index, p.loops.count[i]), at = digit - p.before[i];
    to += digit * p.loops.out[i];
    if (within(at, p.length[i]))
      from += at * p.loops.a[i];
    else if (p.edge == GPU_CONSTANT)
      fills = true;
    else
      from += beyond(at, p.length[i], p.edge) * p.loops.a[i];
  }
  const float fill = fills && p.has_filler ? load(filler, 0) : 0.0f;
  if (p.in_quads)
    store_quad(out, to, fills ? splat(fill) : load_quad(in, from));
  else
    store(out, to, fills ? fill : load(in, from));
}
