// What the kernels share. They work on runs: up to RUN neighbouring pixels of one row.
#pragma once

#include "../job.h"
#include "vector.h"

// Each instruction set has its own copy of every function.
#define TW_JOIN(isa, name) tw_##isa##_##name
#define TW_NAME(isa, name) TW_JOIN(isa, name)
#define TW_ISA(name) TW_NAME(TW_ISA_NAME, name)

enum { RUN = 128, RUN_BYTES = 4 * RUN };

static inline int least(int a, int b) { return a < b ? a : b; }
static inline int most(int a, int b) { return a > b ? a : b; }
static inline int whole_vectors(int bytes) { return (bytes + VECTOR_BYTES - 1) & -VECTOR_BYTES; }

// Where a run's values lie: channel c of pixel i is byte i × pixel + c × channel.
typedef struct run_layout {
  int pixel, channel;
} run_layout;

// A plane for each channel, padded to whole vectors.
static inline run_layout planes_for(int count) { return (run_layout){1, whole_vectors(count)}; }

// The layout of the runs that `sample` gives.
static inline run_layout sampled_layout(const tw_pixels *pixels, int count) {
  return pixels->bytes == 1 ? planes_for(count) : (run_layout){4, 1};
}

// ---- yuv.c

// Converts a run of an even row, from an even column, and the run below it, to planes_for(count).
void TW_ISA(convert_rows)(const tw_pixels *pixels, int x, int y, int count,
                          uint8_t to[2][RUN_BYTES]);
// Converts pixels that each have their own U and V to planes. The first plane has their Y.
void TW_ISA(convert_pixels)(const tw_yuv_factors *given, const uint8_t *chroma, bool is_v_first,
                            int count, uint8_t *planes[3]);

// ---- sample.c

// Gives a run of a view, with each pixel a blend of the four nearest to where the map takes it.
void TW_ISA(sample)(const tw_picture_job *job, const tw_map *map, int x, int y, int count,
                    uint8_t to[RUN_BYTES]);

// ---- stretch.c

// Writes the view by the plain bilinear filter, if it is not turned and a pixel has 3 or 4 bytes.
void TW_ISA(stretch)(const tw_picture_job *job);

// ---- resize.c

// One direction of a view: `count` pixels, `step` apart from `start` on, along an axis of the
// source that is `limit` pixels long. The step is negative if the view goes backwards.
typedef struct view_axis {
  double start, step;
  int count, limit;
} view_axis;

// The source is the job's pixels, or what `sampled` shows of them unless that is null. With
// `is_turned`, the view's rows go down the source.
void TW_ISA(resize)(const tw_picture_job *job, const tw_map *sampled, view_axis across,
                    view_axis down, bool is_turned);

// ---- write.c

// Writes a run to the tensor, whose pixel `x` and `y` are.
void TW_ISA(write)(const tw_picture_job *job, int x, int y, int count, const uint8_t *run,
                   run_layout layout);
