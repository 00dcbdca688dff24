// Pools an axis at a time, in floats, which hold the integers' sums exactly. Vectors run along the
// rows, so they are full however few channels there are.
#include "cpu/reduce/lanes.h"
#include "cpu/reduce/pool_store.h"

#include <math.h>

enum { BLOCK = 4 }; // Vectors at once, so that no sum waits for the one before it.

TW_INLINE vf32 padding_of(bool is_max) { return vf32_splat(is_max ? -INFINITY : 0); }

TW_INLINE vf32 combine(const bool is_max, vf32 so_far, vf32 x) {
  return is_max ? larger_number(so_far, x) : so_far + x;
}

// How elements are read. U8 and U16 stand for the signed types too.
typedef struct source {
  twite_type type;
  bool is_max, squares;
  int32_t sign_bit, zero;
} source;

TW_INLINE vf32 value_at(const source s, const void *first, size_t at, size_t count) {
  const vi32 x =
      load_elements(s.type, (const char *)first + at * size_of(s.type), count, s.sign_bit);
  if (s.type != TWITE_F32) return vf32_from(x - s.zero);
  return s.squares ? (vf32)x * (vf32)x : (vf32)x;
}

TW_INLINE void down_block(const source s, const size_t vectors, const tw_pool_rows r, size_t i,
                          size_t count, float *to) {
  vf32 result[BLOCK];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) result[v] = padding_of(s.is_max);
  for (size_t z = 0; z < r.depth; z++)
    for (size_t y = 0, at = z * r.plane_stride + i; y < r.height; y++, at += r.row_stride)
      TW_UNROLLED (size_t v = 0; v < vectors; v++) {
        result[v] = combine(s.is_max, result[v], value_at(s, r.first, at + v * LANES, count));
        if (s.type == TWITE_F32 && vectors > 1 && y + r.fresh >= r.height)
          fetch_ahead((const float *)r.first + at + v * LANES, r.ahead);
      }
  if (count < LANES) result[0] = vf32_select(lanes_below(count), result[0], padding_of(s.is_max));
  TW_UNROLLED (size_t v = 0; v < vectors; v++) vf32_store(to + i + v * LANES, result[v]);
}

TW_INLINE void down_as(const source s, tw_pool_rows r, float *to) {
  for (const char *first = r.first; r.lines-- > 0; to += r.pitch) {
    r.first = first;
    size_t i = 0;
    if (SPECIALISES && s.type != TWITE_U16 && !s.squares)
      for (; i + (size_t)BLOCK * LANES <= r.count; i += (size_t)BLOCK * LANES)
        down_block(s, BLOCK, r, i, LANES, to);
    for (; i + LANES <= r.count; i += LANES) down_block(s, 1, r, i, LANES, to);
    if (i < r.count) down_block(s, 1, r, i, r.count % LANES, to);
    if (r.lines) first += r.advance * size_of(s.type);
  }
}

static void down_many_floats(const tw_pool_rows *r, bool squares, float *to) {
  for (size_t line = 0; line < r->lines; line++)
    for (size_t i = 0; i < r->count; i += LANES) {
      vsum total = {0};
      for (size_t z = 0; z < r->depth; z++)
        for (size_t y = 0, at = z * r->plane_stride + i; y < r->height; y++, at += r->row_stride) {
          const vf32 x =
              vf32_load_up_to((const float *)r->first + line * r->advance + at, r->count - i);
          vsum_add(&total, squares ? x * x : x);
        }
      vf32_store(to + line * r->pitch + i, vsum_divided(&total, 1));
    }
}

TW_INLINE void winners_down(const source s, const tw_pool_rows r, tw_pool_values to) {
  for (size_t line = 0; line < r.lines; line++, to.values += r.pitch, to.numbers += r.pitch)
    for (size_t i = 0; i < r.count; i += LANES) {
      const size_t count = tw_min(LANES, r.count - i);
      vf32 best = padding_of(true);
      vi32 number = vi32_splat(r.number);
      for (size_t z = 0; z < r.depth; z++)
        for (size_t y = 0, at = z * r.plane_stride + i; y < r.height; y++, at += r.row_stride) {
          const vf32 x = value_at(s, r.first, line * r.advance + at, count);
          const int32_t own = r.number + (int32_t)z * r.plane_number + (int32_t)y * r.row_number;
          number = vi32_select(x > best, vi32_splat(own), number);
          best = larger_number(best, x);
        }
      const vi32 is_real = lanes_below(count);
      vf32_store(to.values + i, vf32_select(is_real, best, padding_of(true)));
      vi32_store(to.numbers + i, vi32_select(is_real, number, vi32_splat(TW_POOL_NO_TAP)));
    }
}

TW_INLINE void down_for(const twite_type type, const tw_pool_form *form, const tw_pool_rows *rows,
                        tw_pool_values to) {
  const int32_t sign_bit = sign_bit_of(form->type);
  if (form->kind == TW_POOL_WINNER)
    winners_down((source){type, .sign_bit = sign_bit}, *rows, to);
  else if (form->kind == TW_POOL_MAX)
    down_as((source){type, .is_max = true, .sign_bit = sign_bit}, *rows, to.values);
  else
    down_as((source){type, .sign_bit = sign_bit, .zero = form->padding}, *rows, to.values);
}

static void down(const tw_pool_form *form, const tw_pool_rows *rows, tw_pool_values to) {
  enum { LONGEST_RUNNING_SUM = 128 };
  const bool squares = form->kind == TW_POOL_ROOT_MEAN_SQUARE;
  const bool sums = form->kind != TW_POOL_MAX && form->kind != TW_POOL_WINNER;
  if (form->type == TWITE_I16)
    down_for(TWITE_U16, form, rows, to);
  else if (form->type != TWITE_F32)
    down_for(TWITE_U8, form, rows, to);
  else if (sums && rows->depth * rows->height > LONGEST_RUNNING_SUM)
    down_many_floats(rows, squares, to.values);
  else if (squares)
    down_as((source){TWITE_F32, .squares = true}, *rows, to.values);
  else
    down_for(TWITE_F32, form, rows, to);
}

// `count` values, `step` floats apart.
typedef struct taps {
  const float *first;
  size_t count, step;
} taps;

TW_INLINE void along_block(const bool is_max, const size_t vectors, const taps lists[2], size_t at,
                           float *to) {
  vf32 result[BLOCK];
  TW_UNROLLED (size_t v = 0; v < vectors; v++) result[v] = padding_of(is_max);
  TW_UNROLLED (size_t list = 0; list < 2; list++)
    for (size_t tap = 0, i = at; tap < lists[list].count; tap++, i += lists[list].step)
      TW_UNROLLED (size_t v = 0; v < vectors; v++)
        result[v] = combine(is_max, result[v], vf32_load(lists[list].first + i + v * LANES));
  TW_UNROLLED (size_t v = 0; v < vectors; v++) vf32_store(to + v * LANES, result[v]);
}

// `runs` of `length` results, whose taps begin `pitch` apart. Each run spills into the next.
TW_INLINE void along_runs_as(const bool is_max, const taps lists[2], size_t runs, size_t length,
                             size_t pitch, float *to) {
  for (size_t run = 0; run < runs; run++, to += length) {
    size_t i = 0;
    for (; i + (size_t)(BLOCK - 1) * LANES < length; i += (size_t)BLOCK * LANES)
      along_block(is_max, BLOCK, lists, run * pitch + i, to + i);
    for (; i < length; i += LANES) along_block(is_max, 1, lists, run * pitch + i, to + i);
  }
}

static void along_runs(bool is_max, taps some, taps others, size_t runs, size_t length,
                       size_t pitch, float *to) {
  if (is_max)
    along_runs_as(true, (const taps[]){some, others}, runs, length, pitch, to);
  else
    along_runs_as(false, (const taps[]){some, others}, runs, length, pitch, to);
}

// One channel, with each window's own taps in the lanes.
static void along_windows(bool is_max, const tw_pool_line *line, const float *from, float *to) {
  for (size_t i = 0; i < line->count; i++, from += line->stride) {
    if (!is_max) {
      to[i] = (float)sum_of_row(from, line->taps, NULL);
      continue;
    }
    vf32 most = vf32_load(from + line->taps - LANES);
    for (size_t tap = 0; tap + LANES < line->taps; tap += LANES)
      most = vf32_max(most, vf32_load(from + tap));
    to[i] = vf32_greatest(most);
  }
}

#define EVEN_4(at) 2 * (at), 2 * (at) + 2, 2 * (at) + 4, 2 * (at) + 6
#if TW_VECTOR_BYTES == 64
#define EVEN_LANES EVEN_4(0), EVEN_4(4), EVEN_4(8), EVEN_4(12)
#elif TW_VECTOR_BYTES == 32
#define EVEN_LANES EVEN_4(0), EVEN_4(4)
#else
#define EVEN_LANES EVEN_4(0)
#endif

// Of the results for every pixel, moves those of the line's windows to the front.
static void keep_windows(const tw_pool_line *line, void *results) {
  char *bytes = results;
  size_t stride = line->stride;
  for (; line->channels == 1 && stride % 2 == 0; stride /= 2)
    for (size_t i = 0, end = ((line->count - 1) * stride / 2 + 1) * 4; i < end; i += sizeof(vi32))
      vi32_store(bytes + i, TW_SHUFFLE(vi32_load(bytes + 2 * i),
                                       vi32_load(bytes + 2 * i + sizeof(vi32)), EVEN_LANES));
  if (stride == 1) return;
  const size_t count = line->count, pixel = 4 * line->channels;
  if (line->channels > 1) {
    for (size_t i = 1; i < count; i++)
      for (size_t at = 0; at < pixel; at += 4)
        memcpy(bytes + i * pixel + at, bytes + i * stride * pixel + at, 4);
    return;
  }
  const vi32 places = vi32_lane_numbers() * (int32_t)stride;
  for (size_t i = 0; i < count; i += LANES) {
    const size_t vectors = tw_div_up((tw_min(LANES, count - i) - 1) * stride + 1, LANES);
    vf32 kept = {0};
    for (size_t v = 0; v < vectors; v++)
      kept =
          vf32_select(places >= (int32_t)(v * LANES),
                      vf32_permute(vf32_load(bytes + 4 * (i * stride + v * LANES)), places), kept);
    vf32_store(bytes + 4 * i, kept);
  }
}

static void winners_along(const tw_pool_line *line, tw_pool_values from, size_t runs, size_t length,
                          size_t pitch, tw_pool_values to) {
  const size_t count = line->taps, step = line->dilation * line->channels;
  const int32_t each = line->tap_number;
  for (size_t run = 0; run < runs; run++)
    for (size_t i = 0; i < length; i += LANES) {
      size_t at = run * pitch + i;
      vf32 best = vf32_load(from.values + at);
      vi32 number = vi32_load(from.numbers + at);
      for (size_t tap = 1; tap < count; tap++) {
        at += step;
        const vf32 x = vf32_load(from.values + at);
        const vi32 own = vi32_add(vi32_load(from.numbers + at), vi32_splat((int32_t)tap * each));
        number = vi32_select((x > best) | ((x == best) & (own < number)), own, number);
        best = vf32_max(best, x);
      }
      vf32_store(to.values + run * length + i, best);
      vi32_store(to.numbers + run * length + i, number);
    }
}

static void along(tw_pool_kind kind, const tw_pool_line *line, tw_pool_values from, float *spare,
                  tw_pool_values to) {
  const bool is_max = kind == TW_POOL_MAX;
  const size_t pitch = line->stride * line->channels, step = line->dilation * line->channels;
  const size_t places = (line->count - 1) * pitch + line->channels;
  // Where windows lie close, it is quicker to compute one at every pixel, and keep some.
  const bool is_dense = line->stride == 1 || pitch < LANES;
  const size_t runs = is_dense ? 1 : line->count, length = is_dense ? places : line->channels;
  if (kind == TW_POOL_WINNER) {
    winners_along(line, from, runs, length, pitch, to);
    if (is_dense) keep_windows(line, to.numbers);
  } else if (step == 1 && line->taps >= LANES && 4 * line->stride >= line->taps && !is_dense) {
    along_windows(is_max, line, from.values, to.values);
  } else {
    taps single = {from.values, line->taps, step}, groups = {spare, 0, line->group * step};
    if (line->group) {
      groups.count = line->taps / line->group;
      along_runs(is_max, (taps){from.values, line->group, step}, (taps){from.values}, 1,
                 places + (groups.count - 1) * groups.step, 0, spare);
      single.count = line->taps % line->group;
      if (single.count) single.first += groups.count * groups.step;
    }
    along_runs(is_max, groups, single, runs, length, pitch, to.values);
  }
  if (is_dense) keep_windows(line, to.values);
}

static void finish(const tw_pool_form *given, const tw_pool_results *results, void *out) {
  const tw_pool_form form = *given;
  const tw_pool_results r = *results;
  const bool divides = form.kind == TW_POOL_MEAN || form.kind == TW_POOL_ROOT_MEAN_SQUARE;
  for (size_t line = 0, at = 0; line < r.lines; line++, at += r.count) {
    const float *values = r.values + line * r.pitch;
    for (size_t i = 0; form.type == TWITE_F32 && i < r.count; i += LANES) {
      vf32 x = vf32_load(values + i);
      if (divides) x /= vf32_load(r.across + i) * r.down;
      if (form.kind == TW_POOL_ROOT_MEAN_SQUARE) x = vf32_sqrt(x);
      store_floats(form.clamp, x, (float *)out + at + i, r.count - i);
    }
    for (size_t i = 0; form.type != TWITE_F32 && i < r.count; i += LANES) {
      const vi32 is_real = lanes_below(tw_min(LANES, r.count - i));
      vi32 x = vi32_truncate((vf32)((vi32)vf32_load(values + i) & is_real));
      if (divides) {
        const vi32 divisor =
            vi32_truncate(vf32_select(is_real, vf32_load(r.across + i), vf32_splat(1)) * r.down);
        x = rounded_mean(&form, x + form.padding * divisor, divisor);
      }
      store_integers(&form, x, out, at + i, r.count - i);
    }
  }
}

const struct tw_separable_routines TW_ISA(separable) = {down, along, finish};
