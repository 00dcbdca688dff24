#include "cpu/sequence/fourier.h"

#include <math.h>
#include <string.h>

// The radix of the next pass, or 0 if there are only large factors.
static size_t radix_of(size_t length) {
  if (length % 4 == 0) return 4;
  for (size_t radix = 3; radix <= TW_LARGEST_RADIX && radix <= length; radix += 2)
    if (length % radix == 0) return radix;
  return length % 2 ? 0 : 2;
}

tw_fourier tw_fourier_of(size_t length, bool is_real) {
  const bool is_halved = is_real && length % 2 == 0;
  tw_fourier f = {is_halved, length >> is_halved, length >> is_halved};
  size_t rest = f.length;
  for (size_t radix; (radix = radix_of(rest));) rest /= radix;
  if (rest == 1) return f;
  const size_t least = tw_size_mul(2, f.length);
  f.padded = SIZE_MAX;
  for (size_t odd = 1; odd <= 9; odd += 2) {
    size_t size = odd;
    while (size < least) size = tw_size_mul(size, 2);
    f.padded = tw_min(f.padded, size);
  }
  return f;
}

static bool convolves(const tw_fourier *f) { return f->padded != f->length; }

typedef struct table_set {
  tw_signals roots, half_roots, chirp, filter;
} table_set;

static tw_signals take(double **next, size_t count) {
  const tw_signals taken = {*next, *next + count};
  *next += 2 * count;
  return taken;
}

static table_set tables_at(const tw_fourier *f, double *next) {
  table_set t = {take(&next, f->padded)};
  t.half_roots = take(&next, f->is_halved ? f->length : 0);
  t.chirp = take(&next, convolves(f) ? f->length : 0);
  t.filter = take(&next, convolves(f) ? f->padded : 0);
  return t;
}

size_t tw_fourier_table_size(const tw_fourier *f) {
  const size_t more = convolves(f) ? tw_size_add(f->length, f->padded) : 0;
  return tw_size_mul(tw_size_add(tw_size_add(f->padded, f->is_halved ? f->length : 0), more), 2);
}

static size_t array_size(const tw_fourier *f, size_t batch) {
  return tw_round_up(tw_size_add(tw_size_mul(tw_size_add(f->padded, 1), batch), TW_SIGNAL_SLACK),
                     8);
}

size_t tw_fourier_work_size(const tw_fourier *f, size_t batch) {
  return tw_size_mul(array_size(f, batch), 4);
}

// Each step reads `now` and writes `next`, and then they change places.
typedef struct buffers {
  tw_signals now, next;
} buffers;

static buffers buffers_at(const tw_fourier *f, size_t batch, double *work) {
  buffers b = {take(&work, array_size(f, batch))};
  b.next = take(&work, array_size(f, batch));
  return b;
}

tw_signals tw_fourier_input(const tw_fourier *f, size_t batch, double *work) {
  return buffers_at(f, batch, work).now;
}

void *tw_fourier_spare(const tw_fourier *f, size_t batch, double *work, tw_signals held) {
  const buffers b = buffers_at(f, batch, work);
  return held.re < b.next.re ? b.next.re : b.now.re;
}

static void exchange(buffers *b) { *b = (buffers){b->next, b->now}; }

// An inverse transform is a forward one between two of these.
static void exchange_parts(buffers *b) { b->now = (tw_signals){b->now.im, b->now.re}; }

static void run_passes(const tw_isa *isa, size_t length, tw_signals roots, size_t batch,
                       buffers *b) {
  tw_fourier_pass pass = {.length = length, .done = 1, .batch = batch, .roots = roots};
  for (; (pass.radix = radix_of(length)); length /= pass.radix, pass.done *= pass.radix) {
    isa->spectrum->pass(&pass, b->now, b->next);
    exchange(b);
  }
}

static void multiply(const tw_isa *isa, tw_signals factors, size_t length, size_t batch,
                     buffers *b) {
  isa->spectrum->multiply(b->now, factors, length, batch, b->next);
  exchange(b);
}

// exp(−2πi × part / whole), which is exact at the quarter turns.
static void set_root(tw_signals to, size_t at, uint64_t part, uint64_t whole) {
  const uint64_t quarter = 4 * part / whole;
  const double angle = M_PI_2 * (double)(4 * part % whole) / (double)whole;
  const double c = cos(angle), s = sin(angle);
  to.re[at] = (const double[]){c, -s, -c, s}[quarter];
  to.im[at] = (const double[]){-s, -c, s, c}[quarter];
}

// Most are a product of two others, which is far quicker than a sine.
static void fill_roots(tw_signals to, size_t count, size_t whole) {
  const size_t run = (size_t)sqrt((double)count), quarter = whole % 4 ? whole : whole / 4;
  for (size_t first = 0; first < count; first += run) {
    set_root(to, first, first, whole);
    for (size_t i = 1; i < tw_min(run, count - first); i++) {
      if (first == 0) {
        set_root(to, i, i, whole);
        continue;
      }
      to.re[first + i] = to.re[first] * to.re[i] - to.im[first] * to.im[i];
      to.im[first + i] = to.re[first] * to.im[i] + to.im[first] * to.re[i];
    }
  }
  for (size_t at = quarter; at < count; at += quarter) set_root(to, at, at, whole);
}

void tw_fourier_tabulate(const tw_isa *isa, const tw_fourier *f, double *work, double *tables) {
  const table_set t = tables_at(f, tables);
  const size_t length = f->length, padded = f->padded;
  fill_roots(t.roots, padded, padded);
  if (f->is_halved) fill_roots(t.half_roots, length, 2 * length);
  if (!convolves(f)) return;
  memset(work, 0, tw_fourier_work_size(f, 1) * sizeof *work);
  buffers b = buffers_at(f, 1, work);
  // The chirp is exp(−πi j² / length), and the filter is its conjugate on both sides of 0.
  for (size_t j = 0, square = 0; j < length; square = (square + 2 * j++ + 1) % (2 * length)) {
    set_root(t.chirp, j, square, 2 * length);
    b.now.re[j] = b.now.re[j ? padded - j : 0] = t.chirp.re[j] / (double)padded;
    b.now.im[j] = b.now.im[j ? padded - j : 0] = -t.chirp.im[j] / (double)padded;
  }
  run_passes(isa, padded, t.roots, 1, &b);
  memcpy(t.filter.re, b.now.re, padded * sizeof *work);
  memcpy(t.filter.im, b.now.im, padded * sizeof *work);
}

tw_signals tw_fourier_run(const tw_isa *isa, const tw_fourier *f, const double *tables,
                          size_t batch, double *work) {
  const table_set t = tables_at(f, (double *)tables);
  buffers b = buffers_at(f, batch, work);
  if (convolves(f)) {
    multiply(isa, t.chirp, f->length, batch, &b);
    memset(b.now.re + f->length * batch, 0, (f->padded - f->length) * batch * sizeof *work);
    memset(b.now.im + f->length * batch, 0, (f->padded - f->length) * batch * sizeof *work);
  }
  run_passes(isa, f->padded, t.roots, batch, &b);
  if (convolves(f)) {
    multiply(isa, t.filter, f->padded, batch, &b);
    exchange_parts(&b);
    run_passes(isa, f->padded, t.roots, batch, &b);
    exchange_parts(&b);
    multiply(isa, t.chirp, f->length, batch, &b);
  }
  if (!f->is_halved) return b.now;
  isa->spectrum->real_bins(b.now, t.half_roots, f->length, batch, b.next);
  return b.next;
}
