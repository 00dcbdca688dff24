// The kernels for pictures, on each instruction set and at the bounds of their buffers.
#if __has_include(<setjmp.h>) // For cmocka. WebAssembly has neither.
#include <setjmp.h>
#endif
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../libs/media/job.h"

static uint32_t seed = 1;

static size_t below(size_t limit) {
  seed = seed * 1664525 + 1013904223;
  return (seed >> 8) % limit;
}

static size_t side_up_to(size_t bits) { return 1 + below((size_t)1 << below(bits + 1)); }

// It has no byte to spare, so that AddressSanitizer sees a step outside.
static uint8_t *noise(size_t bytes) {
  uint8_t *made = malloc(bytes);
  assert_non_null(made);
  for (size_t i = 0; i < bytes; i++) made[i] = (uint8_t)below(256);
  return made;
}

static twite_picture any_picture(void) {
  static const size_t pixel_bytes[] = {0, 1, 3, 3, 4, 4, 1, 1, 1};
  twite_picture p = {sizeof p, .format = TWITE_GREY + below(8)};
  p.width = side_up_to(10);
  p.height = side_up_to(9);
  const size_t row = p.width * pixel_bytes[p.format];
  p.stride = row + below(2) * below(9);
  p.pixels = noise(p.stride * (p.height - 1) + row);
  if (p.format >= TWITE_NV12) {
    const size_t planes = p.format == TWITE_I420 ? 2 : 1;
    p.chroma_step = planes == 2 ? 1 + below(2) : 2;
    const size_t chroma_row = (p.width - 1) / 2 * p.chroma_step + 3 - planes;
    p.chroma_stride = chroma_row + below(2) * below(9);
    for (size_t i = 0; i < planes; i++)
      p.chroma[i] = noise(p.chroma_stride * ((p.height - 1) / 2) + chroma_row);
  }
  p.yuv = below(4);
  p.rotation = 90 * (int)(below(2) * below(4));
  p.mirror = !below(4);
  p.fit = below(3);
  p.filter = below(2);
  p.fill = (uint8_t)below(256);
  p.model_is_bgr = below(2);
  if (below(2)) p.std[0] = p.std[1] = p.std[2] = 0.7F;
  if (below(2)) {
    p.crop.left = ((float)below(4 * p.width) - (float)p.width) / 4;
    p.crop.top = ((float)below(4 * p.height) - (float)p.height) / 4;
    p.crop.width = (float)(1 + below(5 * p.width)) / 4;
    p.crop.height = (float)(1 + below(5 * p.height)) / 4;
    p.crop.angle = (float)(below(2) * below(360));
  }
  return p;
}

// The CPU's best and its plainest give what plain C does. Each result starts as other noise, so an
// element that is left unwritten differs too.
static void test_instruction_sets_agree(void **state) {
  (void)state;
  const twite_type types[] = {TWITE_F32, TWITE_F32, TWITE_U8, TWITE_I8, TWITE_F16, TWITE_I64};
  for (int turn = 0; turn < 1500; turn++) {
    const twite_picture picture = any_picture();
    tw_picture_tensor tensor = {.type = types[below(6)]};
    const bool keeps_size = !below(6);
    tensor.width = keeps_size ? picture.width : side_up_to(8);
    tensor.height = keeps_size ? picture.height : side_up_to(8);
    tensor.channels = below(4) ? 3 : 1;
    tensor.planar = below(2);
    const size_t bytes =
        tensor.width * tensor.height * tensor.channels * twite_type_bits(tensor.type) / 8;
    tw_picture_job job;
    tensor.data = noise(bytes);
    assert_int_equal(tw_plan_picture(&picture, &tensor, &job, NULL), TWITE_OK);
    tw_plain_run_job(&job);
    for (int i = 0; i < 2; i++) {
      tensor.data = noise(bytes);
      tensor.isa = i ? "portable" : NULL;
      assert_int_equal(tw_prepare_picture(&picture, &tensor, NULL), TWITE_OK);
      assert_memory_equal(tensor.data, job.tensor.data, bytes);
      free(tensor.data);
    }
    free(job.tensor.data);
    free((void *)picture.pixels);
    free((void *)picture.chroma[0]);
    free((void *)picture.chroma[1]);
  }
}

// Planes that are not given follow one another, with strides in proportion.
static void test_yuv_in_one_buffer(void **state) {
  (void)state;
  const struct {
    twite_pixel_format format;
    size_t width, stride, chroma_stride;
  } cases[] = {{TWITE_NV12, 6, 0, 6},
               {TWITE_NV21, 7, 0, 8},
               {TWITE_NV12, 7, 16, 16},
               {TWITE_I420, 7, 0, 4},
               {TWITE_I420, 6, 16, 8}};
  uint8_t *frame = noise(256), results[2][4 * 4 * 3];
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    twite_picture p = {sizeof p, frame, cases[i].format, cases[i].width, 5, cases[i].stride};
    tw_picture_tensor tensor = {results[0], TWITE_U8, 4, 4, 3};
    assert_int_equal(tw_prepare_picture(&p, &tensor, NULL), TWITE_OK);
    p.chroma_stride = cases[i].chroma_stride;
    p.chroma[0] = frame + 5 * (p.stride ? p.stride : p.width);
    p.chroma[1] = (const uint8_t *)p.chroma[0] + 3 * p.chroma_stride;
    tensor.data = results[1];
    assert_int_equal(tw_prepare_picture(&p, &tensor, NULL), TWITE_OK);
    assert_memory_equal(results[0], results[1], sizeof *results);
  }
  free(frame);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_instruction_sets_agree),
                                     cmocka_unit_test(test_yuv_in_one_buffer)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
