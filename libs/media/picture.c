// Checks a picture, and makes a job of it for the kernels.
#include <math.h>
#include <string.h>

#include "../common/failure.h"
#include "job.h"

static const struct {
  uint8_t bytes, red, green, blue;
} formats[] = {
    [TWITE_GREY] = {1, 0, 0, 0}, [TWITE_RGB] = {3, 0, 1, 2},  [TWITE_BGR] = {3, 2, 1, 0},
    [TWITE_RGBA] = {4, 0, 1, 2}, [TWITE_BGRA] = {4, 2, 1, 0}, [TWITE_NV12] = {1, 0, 1, 2},
    [TWITE_NV21] = {1, 0, 1, 2}, [TWITE_I420] = {1, 0, 1, 2}};

static bool is_yuv(const twite_picture *p) { return TW_TAKES_FRAMES && p->format >= TWITE_NV12; }

static size_t half(size_t count) { return count - count / 2; }

static twite_status check_stride(size_t stride, size_t row, size_t rows, twite_error *error) {
  if (stride >= row && stride <= PTRDIFF_MAX / rows) return TWITE_OK;
  return FAIL(TWITE_INVALID, "a stride of %zu bytes does not fit rows of %zu", stride, row);
}

static twite_status read_chroma(twite_picture *p, twite_error *error) {
  const bool has_two = p->format == TWITE_I420;
  if (!p->chroma_step) p->chroma_step = has_two ? 1 : 2;
  if (p->chroma_step != 2 && (p->chroma_step != 1 || !has_two))
    return FAIL(TWITE_INVALID, "this format cannot have a chroma step of %zu", p->chroma_step);
  if (has_two && (!p->chroma[0] != !p->chroma[1] || (p->chroma_step == 2 && !p->chroma[0])))
    return FAIL(TWITE_INVALID, "I420 in separate planes needs both U and V");
  if (!p->chroma_stride) p->chroma_stride = p->chroma_step == 1 ? half(p->stride) : p->stride;
  const size_t row = half(p->width) * p->chroma_step - (has_two ? p->chroma_step - 1 : 0);
  if (p->chroma_stride == p->width && row > p->width) p->chroma_stride = row; // An odd width.
  TRY(check_stride(p->chroma_stride, row, half(p->height), error));
  if (!p->chroma[0]) p->chroma[0] = (const uint8_t *)p->pixels + p->stride * p->height;
  if (has_two && !p->chroma[1])
    p->chroma[1] = (const uint8_t *)p->chroma[0] + p->chroma_stride * half(p->height);
  return TWITE_OK;
}

static twite_status read_geometry(twite_picture *p, twite_error *error) {
  if (p->rotation % 90)
    return FAIL(TWITE_INVALID, "a rotation of %d degrees is no multiple of 90; a crop takes any",
                p->rotation);
  p->rotation = (p->rotation % 360 + 360) % 360;
  if ((unsigned)p->fit > TWITE_LETTERBOX || (unsigned)p->filter > TWITE_BILINEAR ||
      (unsigned)p->yuv > TWITE_BT709_FULL)
    return FAIL(TWITE_INVALID, "a picture's fit, filter or yuv is none of those that exist");
  twite_crop *crop = &p->crop;
  if (!crop->left && !crop->top && !crop->width && !crop->height) {
    const tw_point size = tw_upright_size(p);
    crop->width = (float)size.x;
    crop->height = (float)size.y;
  }
  if (!(crop->width > 0 && crop->height > 0) || !isfinite(crop->left) || !isfinite(crop->top) ||
      !isfinite(crop->angle))
    return FAIL(TWITE_INVALID, "a crop needs finite numbers, and a width and a height above 0");
  if (fmaxf(crop->width, crop->height) > LONGEST_SIDE ||
      (double)crop->width * crop->height > MOST_PIXELS ||
      fmaxf(fabsf(crop->left), fabsf(crop->top)) > 2 * LONGEST_SIDE)
    return FAIL(TWITE_LIMIT, "a crop of %g×%g at (%g, %g) is too large or too far away",
                crop->width, crop->height, crop->left, crop->top);
  return TWITE_OK;
}

twite_status tw_read_picture(const twite_picture *given, twite_picture *p, twite_error *error) {
  memset(p, 0, sizeof *p);
  if (given && given->size >= offsetof(twite_picture, chroma)) // Where the first release's ends.
    memcpy(p, given, given->size < sizeof *p ? given->size : sizeof *p);
  if (!p->pixels || p->format < TWITE_GREY || p->format > TWITE_I420)
    return FAIL(TWITE_INVALID, "a picture needs its size, pixels and format set");
  if (!tw_is_picture_size(p->width, p->height))
    return FAIL(TWITE_INVALID, "a picture of %zu×%zu is empty or too large", p->width, p->height);
  const size_t row = p->width * formats[p->format].bytes;
  if (!p->stride) p->stride = row;
  TRY(check_stride(p->stride, row, p->height, error));
  if (is_yuv(p)) TRY(read_chroma(p, error));
  if (TW_TAKES_FRAMES) return read_geometry(p, error);
  p->crop = (twite_crop){0, 0, (float)p->width, (float)p->height};
  return TWITE_OK;
}

// ITU-R BT.601 and BT.709 define Y by the shares of red and blue in it, and U and V as the
// differences of blue and red from Y, scaled to the same range.
static tw_yuv_factors yuv_factors(twite_yuv kind) {
  const bool is_709 = kind == TWITE_BT709 || kind == TWITE_BT709_FULL;
  const bool is_full = kind == TWITE_BT601_FULL || kind == TWITE_BT709_FULL;
  const double red = is_709 ? 0.2126 : 0.299, blue = is_709 ? 0.0722 : 0.114;
  const double green = 1 - red - blue;
  const double y = is_full ? 1 : 255.0 / 219, chroma = is_full ? 1 : 255.0 / 224;
  const double red_v = 2 * (1 - red) * chroma, blue_u = 2 * (1 - blue) * chroma;
  return (tw_yuv_factors){.y = (int16_t)lround(y * 16384),
                          .offset = (int16_t)lround(32 * (0.5 - (is_full ? 0 : 16) * y)),
                          .red_v = (int16_t)lround(red_v * 8192),
                          .blue_u = (int16_t)lround(blue_u * 8192),
                          .green_uv = {(int16_t)lround(-blue_u * blue / green * 32768),
                                       (int16_t)lround(-red_v * red / green * 32768)}};
}

static tw_pixels pixels_of(const twite_picture *p) {
  tw_pixels pixels = {.first = p->pixels,
                      .stride = p->stride,
                      .width = (int)p->width,
                      .height = (int)p->height,
                      .bytes = formats[p->format].bytes,
                      .channels = p->format == TWITE_GREY ? 1 : 3};
  if (!is_yuv(p)) return pixels;
  const uint8_t *second = p->chroma[0];
  pixels.u = second + (p->format == TWITE_NV21);
  pixels.v = p->format == TWITE_I420 ? p->chroma[1] : second + (p->format == TWITE_NV12);
  pixels.chroma_stride = p->chroma_stride;
  pixels.chroma_step = p->chroma_step;
  pixels.yuv = yuv_factors(p->yuv);
  return pixels;
}

void tw_run_picture_job(const tw_picture_job *job) {
#if defined(TW_BUILT_AVX2) || defined(TW_BUILT_NEON)
  const bool is_free = !job->tensor.isa || strcmp(job->tensor.isa, "portable") != 0;
#endif
#if defined(TW_BUILT_AVX2)
  (is_free && __builtin_cpu_supports("avx2") ? tw_avx2_run_job : tw_portable_run_job)(job);
#elif defined(TW_BUILT_NEON)
  (is_free ? tw_neon_run_job : tw_portable_run_job)(job);
#else
  tw_portable_run_job(job);
#endif
}

twite_status tw_plan_picture(const twite_picture *picture, const tw_picture_tensor *tensor,
                             tw_picture_job *job, twite_error *error) {
  twite_picture p;
  TRY(tw_read_picture(picture, &p, error));
  if (!tw_picture_writes(tensor->type) || (tensor->channels != 1 && tensor->channels != 3) ||
      !tw_is_picture_size(tensor->width, tensor->height))
    return FAIL(TWITE_INVALID, "the tensor cannot hold a picture");

  TRY(tw_choose_values(&p, tensor, &job->values, error));
  job->pixels = pixels_of(&p);
  job->view = tw_stored_view(&p, (int)tensor->width, (int)tensor->height);
  job->averages = p.filter == TWITE_AVERAGE;
  job->fill = p.fill;
  job->tensor = *tensor;
  const int red = p.model_is_bgr && tensor->channels == 3 ? 2 : 0;
  job->order[red] = formats[p.format].red;
  job->order[1] = formats[p.format].green;
  job->order[2 - red] = formats[p.format].blue;
  return TWITE_OK;
}

twite_status tw_prepare_picture(const twite_picture *picture, const tw_picture_tensor *tensor,
                                twite_error *error) {
  tw_picture_job job; // Its table is too large to clear for a small picture.
  TRY(tw_plan_picture(picture, tensor, &job, error));
  tw_run_picture_job(&job);
  return TWITE_OK;
}
