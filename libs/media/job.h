// One picture's preparation, checked and worked out, as the kernels take it.
#pragma once

#include "media.h"

// The web's module must be small. It only stretches whole RGBA pictures, and makes no tables.
#ifdef TW_ONLY_STRETCHES
#define TW_TAKES_FRAMES false
#else
#define TW_TAKES_FRAMES true
#endif

enum { MOST_PIXELS = 1 << 27, LONGEST_SIDE = 1 << 16 };

static inline bool tw_is_picture_size(uint64_t width, uint64_t height) {
  return width && height && width <= LONGEST_SIDE && height <= LONGEST_SIDE &&
         width * height <= MOST_PIXELS;
}

// From YUV to RGB, in fixed point. kernels/yuv.c has the arithmetic.
typedef struct tw_yuv_factors {
  int16_t y, offset, red_v, blue_u, green_uv[2];
} tw_yuv_factors;

// The caller's pixels, as they lie in memory.
typedef struct tw_pixels {
  const uint8_t *first;
  const uint8_t *u, *v; // Null unless `first` is a plane of Y.
  size_t stride, chroma_stride, chroma_step;
  int width, height;
  int bytes;    // Of a pixel in `first`.
  int channels; // 1 or 3. YUV's are red, green and blue.
  tw_yuv_factors yuv;
} tw_pixels;

typedef struct tw_point {
  double x, y;
} tw_point;

// Takes (x, y) to origin + x × right + y × down. The first pixel's centre is (0.5, 0.5).
typedef struct tw_map {
  tw_point origin, right, down;
} tw_map;

static inline tw_point tw_map_point(const tw_map *map, double x, double y) {
  return (tw_point){map->origin.x + x * map->right.x + y * map->down.x,
                    map->origin.y + x * map->right.y + y * map->down.y};
}

// The rectangle of a tensor that shows the picture, and the map from its pixels to the picture's.
typedef struct tw_view {
  int left, top, width, height;
  tw_map map;
} tw_view;

// What a tensor holds for each byte, in each channel.
typedef struct tw_values {
  enum { TW_ADD_OFFSET, TW_DIVIDE, TW_LOOK_UP } method;
  size_t size;    // Of an element.
  uint8_t offset; // byte + offset, modulo 256
  // (byte − mean) / std, in float32. The channels' numbers repeat, to fill whole vectors.
  float means[96], stds[96];
  union {
    uint8_t of1[3][256];
    uint16_t of2[3][256];
    uint32_t of4[3][256];
    uint64_t of8[3][256];
  } table;
} tw_values;

typedef struct tw_picture_job {
  tw_pixels pixels;
  tw_view view; // Its map leads to `pixels`.
  bool averages;
  uint8_t fill;
  // The channel of `pixels` for each of the tensor's; or for red, green and blue, if it is grey.
  int order[3];
  tw_picture_tensor tensor;
  tw_values values;
} tw_picture_job;

// The halves of tw_prepare_picture. Only the second needs the tensor's data.
twite_status tw_plan_picture(const twite_picture *picture, const tw_picture_tensor *tensor,
                             tw_picture_job *job, twite_error *error);
void tw_run_picture_job(const tw_picture_job *job);

// These take a picture from tw_read_picture.
tw_point tw_upright_size(const twite_picture *picture);
// The view's map leads to the upright picture.
tw_view tw_upright_view(const twite_picture *picture, int width, int height);
// It leads to the pixels as they are stored. Unless it is slanted, it has only those that exist.
tw_view tw_stored_view(const twite_picture *picture, int width, int height);
bool tw_needs_table(const twite_picture *picture, twite_type type);
twite_status tw_choose_values(const twite_picture *picture, const tw_picture_tensor *tensor,
                              tw_values *values, twite_error *error);

// Whether its rows run along neither the picture's rows nor its columns.
static inline bool tw_is_slanted(const tw_map *map) { return map->right.x && map->right.y; }

// kernels/, compiled for each instruction set. They all give the same bytes.
void tw_portable_run_job(const tw_picture_job *job);
void tw_avx2_run_job(const tw_picture_job *job);
void tw_neon_run_job(const tw_picture_job *job);
void tw_plain_run_job(const tw_picture_job *job); // With no vector instructions, for the tests.
