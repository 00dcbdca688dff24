#include "ops/sequence/spectrum.h"

#include "ops/check.h"
#include "ops/move/move.h"
#include "ops/quantized.h"
#include "ops/sequence/fft.h"
#include "ops/walk.h"

enum { SIGNAL, AXIS, LENGTH };

static bool gives_reals(const tw_node *node) {
  const tw_dft_attrs *attrs = node->attrs;
  return attrs->inverse && attrs->one_sided;
}

static tw_lines lines_of(const tw_node *node, const tw_tensor *tensor) {
  return tw_lines_along(&tensor->shape, tw_int_at(node->in[AXIS], 0));
}

int64_t tw_dft_length(const tw_node *node) {
  if (node->in[LENGTH]) return tw_int_at(node->in[LENGTH], 0);
  const int64_t given = (int64_t)lines_of(node, node->in[SIGNAL]).length;
  return gives_reals(node) ? 2 * (given - 1) : given;
}

static twite_status dft_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[AXIS], TW_INDICES, error));
  TW_TRY(tw_need_type(node->in[LENGTH], TW_INDICES, error));
  return tw_check_keeps_type(node, error);
}

static twite_status dft_shape(const tw_node *node, twite_error *error) {
  const tw_dft_attrs *attrs = node->attrs;
  tw_shape shape = node->in[SIGNAL]->shape;
  int axis;
  TW_TRY(tw_need_count(node->in[AXIS], 1, error));
  TW_TRY(tw_need_count(node->in[LENGTH], 1, error));
  TW_TRY(tw_axis(tw_int_at(node->in[AXIS], 0), shape.rank, &axis, error));
  int64_t *parts = &shape.dims[shape.rank - 1];
  if (axis == shape.rank - 1 || *parts < 1 || *parts > 2)
    return tw_fail(error, TWITE_INVALID, "%s is not real or complex numbers along axis %d",
                   tw_shape_text(&shape).text, axis);
  const int64_t length = tw_dft_length(node);
  TW_TRY(tw_need_between(length, 1, "the length", error));
  shape.dims[axis] = attrs->one_sided && !attrs->inverse ? length / 2 + 1 : length;
  *parts = gives_reals(node) ? 1 : 2;
  node->out[0]->shape = shape;
  return TWITE_OK;
}

// The roots of unity, a line, and its transform.
static size_t dft_scratch(const tw_node *node) {
  return tw_size_mul((size_t)tw_dft_length(node), 3 * sizeof(tw_complex));
}

// Gives the first `wanted` bins or more.
static void transform(const tw_complex *line, size_t length, const double *roots, size_t wanted,
                      tw_complex *bins) {
  if ((length & (length - 1)) == 0) {
    for (size_t i = 0, to = 0; i < length; i++, to = tw_next_reversed(to, length))
      bins[to] = line[i];
    tw_fft(bins, length, (tw_twiddles){roots, length / 2});
    return;
  }
  for (size_t k = 0; k < wanted; k++) {
    tw_complex sum = {0};
    for (size_t i = 0, turn = 0; i < length; i++) {
      const tw_complex term = tw_turned(line[i], roots + 2 * turn);
      sum = (tw_complex){sum.re + term.re, sum.im + term.im};
      turn += turn < length - k ? k : k - length;
    }
    bins[k] = sum;
  }
}

static twite_status dft_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *in = node->in[SIGNAL], *out = node->out[0];
  const bool inverse = ((const tw_dft_attrs *)node->attrs)->inverse, real = gives_reals(node);
  const size_t length = (size_t)tw_dft_length(node),
               parts = (size_t)in->shape.dims[in->shape.rank - 1];
  const size_t out_parts = real ? 1 : 2;
  const tw_lines from = lines_of(node, in), to = lines_of(node, out);
  double *roots = node->scratch;
  tw_complex *line = (tw_complex *)(roots + 2 * length), *bins = line + length;
  for (size_t i = 0; i < length; i++) {
    const double angle = (inverse ? 2 : -2) * M_PI * (double)i / (double)length;
    roots[2 * i] = cos(angle);
    roots[2 * i + 1] = sin(angle);
  }
  const double gain = inverse ? 1 / (double)length : 1;
  for (size_t n = 0; n < to.count / out_parts; n++) {
    for (size_t i = 0; i < length; i++) {
      const bool mirrored = real && i > length / 2;
      const size_t nth = mirrored ? length - i : i,
                   at = tw_line_start(from, n * parts) + nth * from.step;
      const double im = nth < from.length && parts == 2 ? tw_float_at(in, at + 1) : 0;
      line[i] = (tw_complex){nth < from.length ? tw_float_at(in, at) : 0, mirrored ? -im : im};
    }
    transform(line, length, roots, to.length, bins);
    for (size_t k = 0; k < to.length; k++) {
      const size_t at = tw_line_start(to, n * out_parts) + k * to.step;
      tw_set_float(out, at, bins[k].re * gain);
      if (!real) tw_set_float(out, at + 1, bins[k].im * gain);
    }
  }
  return TWITE_OK;
}

static double dft_work(const tw_node *node) {
  const size_t length = (size_t)tw_dft_length(node);
  return (double)tw_elements(node->out[0]) * (length & (length - 1) ? (double)length : 1);
}

TW_FIELDS(dft_fields, TW_FIELD(tw_dft_attrs, inverse), TW_FIELD(tw_dft_attrs, one_sided));

const tw_op tw_op_dft = {.name = "Dft",
                         .attrs_size = sizeof(tw_dft_attrs),
                         .inputs = 2,
                         .max_inputs = 3,
                         .outputs = 1,
                         .types = TW_FLOATS,
                         .shape_inputs = TW_INPUT(AXIS) | TW_INPUT(LENGTH),
                         .check = dft_check,
                         .shape = dft_shape,
                         .scratch = dft_scratch,
                         .reference = dft_reference,
                         .work = dft_work,
                         .fields = dft_fields};

enum { BANDS, POINTS, RATE, LOWEST, HIGHEST };

static twite_status mel_check(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++)
    TW_TRY(tw_need_type(node->in[i], i < LOWEST ? TW_INDICES : TW_FLOATS, error));
  return tw_need_type(node->out[0], TW_NUMBERS, error);
}

static twite_status mel_shape(const tw_node *node, twite_error *error) {
  for (size_t i = 0; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], 1, error));
  TW_TRY(tw_need_between(tw_int_at(node->in[POINTS], 0), 1, "the length", error));
  node->out[0]->shape =
      (tw_shape){2, {tw_int_at(node->in[POINTS], 0) / 2 + 1, tw_int_at(node->in[BANDS], 0)}};
  return TWITE_OK;
}

// The bin of the nth corner. Mels are proportional to log(1 + frequency / 700).
static double corner(const tw_node *node, size_t nth) {
  const double low = log1p(tw_float_at(node->in[LOWEST], 0) / 700);
  const double high = log1p(tw_float_at(node->in[HIGHEST], 0) / 700);
  const double mel = low + (high - low) * (double)nth / (tw_float_at(node->in[BANDS], 0) + 2);
  return floor((tw_float_at(node->in[POINTS], 0) + 1) * 700 * expm1(mel) /
               tw_float_at(node->in[RATE], 0));
}

static twite_status mel_reference(const tw_node *node, twite_error *error) {
  const tw_tensor *out = node->out[0];
  const size_t bins = (size_t)out->shape.dims[0], bands = (size_t)out->shape.dims[1];
  TW_TRY(tw_need_between(tw_int_at(node->in[RATE], 0), 1, "the sample rate", error));
  for (size_t band = 0; band < bands; band++) {
    const double left = corner(node, band), peak = corner(node, band + 1);
    const double right = corner(node, band + 2);
    for (size_t bin = 0; bin < bins; bin++) {
      const double x = (double)bin, foot = x < peak ? left : right;
      const double slope = x > left && x < right ? (x - foot) / (peak - foot) : 0;
      tw_set_float(out, bin * bands + band, x == peak ? 1 : slope);
    }
  }
  return TWITE_OK;
}

const tw_op tw_op_mel_filters = {.name = "MelFilters",
                                 .inputs = 5,
                                 .outputs = 1,
                                 .types = TW_INDICES,
                                 .shape_inputs = TW_INPUT(BANDS) | TW_INPUT(POINTS),
                                 .check = mel_check,
                                 .shape = mel_shape,
                                 .reference = mel_reference};
