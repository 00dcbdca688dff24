#include "ops/sequence/signal.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/sequence/fft.h"

#include <inttypes.h>

static twite_status part_check(const tw_node *node, twite_error *error) {
  return tw_need_type(node->out[0], TW_TYPE(F32), error);
}

static twite_status part_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const float *in = node->in[0]->data;
  float *out = node->out[0]->data;
  for (size_t i = 0, count = tw_elements(node->out[0]); i < count; i++, in += 2) {
    if (node->op == &tw_op_magnitude)
      out[i] = (float)sqrt((double)in[0] * in[0] + (double)in[1] * in[1]);
    else
      out[i] = in[node->op == &tw_op_imaginary];
  }
  return TWITE_OK;
}

#define PART(id, title)                                                                            \
  const tw_op tw_op_##id = {.name = (title),                                                       \
                            .inputs = 1,                                                           \
                            .outputs = 1,                                                          \
                            .flags = TW_OP_POINTWISE,                                              \
                            .types = TW_TYPE(C64),                                                 \
                            .check = part_check,                                                   \
                            .shape = tw_shape_of_input,                                            \
                            .reference = part_reference,                                           \
                            .fields = tw_no_fields}
PART(real, "Real");
PART(imaginary, "Imaginary");
PART(magnitude, "Magnitude");

static size_t length_at(const tw_node *node, size_t axis) {
  return (size_t)tw_int_at(node->in[1], axis);
}

// Half a turn's worth, for the longer of the two lengths.
static size_t twiddle_count(const tw_node *node) {
  return tw_div_up(tw_max(length_at(node, 0), length_at(node, 1)), 2);
}

static size_t twiddle_bytes(const tw_node *node) {
  return tw_size_mul(twiddle_count(node), sizeof(tw_complex));
}

static void fill_twiddles(const tw_node *node, double *twiddles) {
  for (size_t i = 0, count = twiddle_count(node); i < count; i++) {
    const double angle = -M_PI * (double)i / (double)count;
    twiddles[2 * i] = cos(angle);
    twiddles[2 * i + 1] = sin(angle);
  }
}

static void transform_real(const float *in, size_t given, size_t length, tw_twiddles twiddles,
                           tw_complex *work, float *out) {
  const size_t half = tw_div_up(length, 2), count = tw_min(given, length);
  for (size_t i = 0, to = 0; i < 2 * half; i += 2, to = tw_next_reversed(to, half))
    work[to] = (tw_complex){i < count ? in[i] : 0, i + 1 < count ? in[i + 1] : 0};
  tw_fft(work, half, twiddles);
  for (size_t k = 0; k <= length / 2; k++) {
    const tw_complex bin = tw_real_bin(work, half, k, twiddles);
    out[2 * k] = (float)bin.re;
    out[2 * k + 1] = (float)bin.im;
  }
}

static void transform_matrices(const tw_node *node, const double *twiddles, size_t count,
                               double *work) {
  const tw_shape *shape = &node->in[0]->shape;
  const size_t rows = (size_t)shape->dims[shape->rank - 2];
  const size_t columns = (size_t)shape->dims[shape->rank - 1];
  const size_t height = length_at(node, 0), width = length_at(node, 1);
  const size_t pitch = 2 * (width / 2 + 1);
  const tw_twiddles roots = {twiddles, twiddle_count(node)};
  tw_complex *values = (tw_complex *)work;
  for (size_t matrix = 0; matrix < count; matrix++) {
    float *out = (float *)node->out[0]->data + matrix * height * pitch;
    for (size_t y = 0; y < height; y++) {
      const bool given = y < rows && columns;
      const float *in = given ? (float *)node->in[0]->data + (matrix * rows + y) * columns : NULL;
      transform_real(in, given ? columns : 0, width, roots, values, out + y * pitch);
    }
    for (float *column = out; height > 1 && column < out + pitch; column += 2) {
      for (size_t y = 0, to = 0; y < height; y++, to = tw_next_reversed(to, height))
        values[to] = (tw_complex){column[y * pitch], column[y * pitch + 1]};
      tw_fft(values, height, roots);
      for (size_t y = 0; y < height; y++) {
        column[y * pitch] = (float)values[y].re;
        column[y * pitch + 1] = (float)values[y].im;
      }
    }
  }
}

static twite_status rfft2d_check(const tw_node *node, twite_error *error) {
  TW_TRY(tw_need_type(node->in[1], TW_INDICES, error));
  return tw_need_type(node->out[0], TW_TYPE(C64), error);
}

static twite_status rfft2d_shape(const tw_node *node, twite_error *error) {
  tw_shape shape = node->in[0]->shape;
  if (shape.rank < 2) return tw_need_rank(node->in[0], 2, error);
  TW_TRY(tw_need_count(node->in[1], 2, error));
  for (int i = 0; i < 2; i++) {
    const int64_t length = tw_int_at(node->in[1], (size_t)i);
    if (length < 1 || length > INT32_MAX || (length & (length - 1)))
      return tw_fail(error, TWITE_INVALID, "length %" PRId64 " is not a power of two", length);
    shape.dims[shape.rank - 2 + i] = i ? length / 2 + 1 : length;
  }
  node->out[0]->shape = shape;
  return TWITE_OK;
}

static size_t rfft2d_scratch(const tw_node *node) { return tw_size_mul(twiddle_bytes(node), 3); }

static twite_status rfft2d_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_shape *shape = &node->out[0]->shape;
  double *twiddles = node->scratch;
  fill_twiddles(node, twiddles);
  transform_matrices(node, twiddles, tw_count_before(shape, shape->rank - 2),
                     twiddles + 2 * twiddle_count(node));
  return TWITE_OK;
}

const tw_op tw_op_rfft2d = {.name = "Rfft2d",
                            .inputs = 2,
                            .outputs = 1,
                            .types = TW_TYPE(F32),
                            .shape_inputs = TW_INPUT(1),
                            .check = rfft2d_check,
                            .shape = rfft2d_shape,
                            .scratch = rfft2d_scratch,
                            .reference = rfft2d_reference,
                            .fields = tw_no_fields};
