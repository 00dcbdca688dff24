// Pictures, on what only a program in C can give: strides and older structs.
// tests/python/test_pictures.py compares the values with peers.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>
#include <twite/media.h>

enum { SIDE = 28, STRIDE = 2 * SIDE * 4 + 5 };

static void test_strides_and_formats(void **state) {
  (void)state;
  twite_model *model;
  twite_session *session;
  assert_int_equal(twite_model_open("demo/fashion.tflite", NULL, &model, NULL), TWITE_OK);
  assert_int_equal(twite_session_create(model, NULL, &session, NULL), TWITE_OK);
  const struct {
    twite_pixel_format format;
    size_t bytes;
    int grey; // Of the pixel below, by BT.601.
  } cases[] = {{TWITE_GREY, 1, 200},
               {TWITE_RGB, 3, 120},
               {TWITE_BGR, 3, 84},
               {TWITE_RGBA, 4, 120},
               {TWITE_BGRA, 4, 84}};
  const uint8_t pixel[] = {200, 100, 10, 7};
  uint8_t rows[SIDE][STRIDE];
  twite_picture picture = {sizeof picture, rows, .width = 2 * SIDE, .height = SIDE,
                           .stride = STRIDE};
  for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
    memset(rows, 255, sizeof rows);
    for (size_t y = 0; y < SIDE; y++)
      for (size_t x = 0; x < 2 * SIDE * cases[i].bytes; x++)
        rows[y][x] = y % 2 ? 0 : pixel[x % cases[i].bytes];
    picture.format = cases[i].format;
    assert_int_equal(twite_session_set_picture(session, 0, &picture, NULL), TWITE_OK);
    const uint8_t *input = twite_session_input_data(session, 0);
    for (size_t k = 0; k < SIDE * SIDE; k++)
      assert_int_equal(input[k], k / SIDE % 2 ? 0 : cases[i].grey);
  }

  // A program of the first release has other things where the newer fields are.
  twite_picture old = picture;
  old.size = offsetof(twite_picture, chroma);
  memset((char *)&old + old.size, 0xAB, sizeof old - old.size);
  assert_int_equal(twite_session_set_picture(session, 0, &old, NULL), TWITE_OK);
  assert_int_equal(*(const uint8_t *)twite_session_input_data(session, 0), 84);

  twite_picture bad[12];
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++) bad[i] = picture;
  bad[0].stride = SIDE;
  bad[1].format = 0;
  bad[2].height = 0;
  bad[3].mean[0] = 1; // With no std.
  bad[4].size = 0;
  bad[5].rotation = 30;
  bad[6].fit = 3;
  bad[7].crop.left = 1; // With no size.
  bad[8].format = bad[9].format = TWITE_NV12;
  bad[8].chroma_stride = SIDE;
  bad[9].chroma_step = 1;
  bad[10].format = bad[11].format = TWITE_I420;
  bad[10].chroma[1] = rows;
  bad[11].chroma_step = 2; // With no planes.
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    assert_int_equal(twite_session_set_picture(session, 0, &bad[i], NULL), TWITE_INVALID);
  assert_int_equal(twite_session_set_picture(session, 1, &picture, NULL), TWITE_INVALID);
  twite_session_free(session);
  twite_model_free(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(test_strides_and_formats)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
