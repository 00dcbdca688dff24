// Runs a program's stages over rows.
#include "cpu/elementwise/program.h"

#include "cpu/elementwise/loop_forms.h"

// A granule is as many elements as a vector of the narrowest holds. Every loop can take a whole
// number of them, and one of the widest elements takes at most this many vectors.
enum { GRANULE_VECTORS = 8 };

typedef struct places {
  const char *data[TW_PLACES];
  size_t masks[TW_PLACES];
} places;

static void run_stages(const tw_program *program, places *p, void *out, size_t count,
                       size_t granule) {
  vi8 rooms[TW_ROOMS][TW_ROOM_BYTES / sizeof(vi8)], immediate[GRANULE_VECTORS];
  p->data[TW_IMMEDIATE] = (const char *)immediate;
  for (size_t n = 0; n < program->stage_count; n++) {
    const tw_stage *stage = &program->stages[n];
    for (size_t v = 0; v < stage->immediate_size; v++)
      immediate[v] = (vi8)(stage->immediate + (vu64){0});
    tw_strip strip = {.out = out, .count = count};
    size_t varies = 0;
    TW_UNROLLED (size_t i = 0; i < TW_OPERANDS; i++) {
      strip.in[i] = p->data[stage->in[i]];
      strip.masks[i] = p->masks[stage->in[i]];
      varies |= strip.masks[i];
    }
    if (n + 1 < program->stage_count) { // What follows from repeated values repeats too.
      p->data[stage->out] = strip.out = (char *)rooms[stage->out - TW_FIRST_ROOM];
      p->masks[stage->out] = varies;
      if (!varies) strip.count = granule;
    }
    stage->loop(&strip, &stage->constants);
  }
  p->data[TW_IMMEDIATE] = NULL;
}

// Less than a granule at the end of a row goes through copies that are padded with zeros.
static void run_end(const tw_program *program, const places *given, char *out, size_t count,
                    size_t granule) {
  vi8 in[TW_OPERANDS][GRANULE_VECTORS], result[GRANULE_VECTORS];
  places padded = *given;
  for (size_t i = 0; i < program->operands; i++) {
    if (!padded.masks[i]) continue;
    const size_t bytes = count * program->sizes[i];
    for (size_t at = 0; at < granule * program->sizes[i]; at += sizeof(vi8))
      in[i][at / sizeof(vi8)] =
          at < bytes ? vi8_load_up_to(padded.data[i] + at, bytes - at) : (vi8){0};
    padded.data[i] = (const char *)in[i];
  }
  run_stages(program, &padded, result, granule, granule);
  for (size_t at = 0, bytes = count * program->out_size; at < bytes; at += sizeof(vi8))
    vi8_store_up_to(out + at, result[at / sizeof(vi8)], bytes - at);
}

static void run(const tw_program *program, const tw_operand_rows *rows) {
  const size_t granule = sizeof(vi8) >> __builtin_ctz(program->narrowest);
  const size_t block =
      program->stage_count > 1 ? (size_t)TW_ROOM_BYTES >> __builtin_ctz(program->widest) : SIZE_MAX;
  const size_t whole = rows->length & ~(granule - 1);
  vi8 repeated[TW_OPERANDS][GRANULE_VECTORS];
  places p;
  p.masks[TW_IMMEDIATE] = 0;
  char *out = rows->out;
  for (size_t row = 0; row < rows->rows; row++) {
    for (size_t i = 0; i < program->operands; i++) {
      const size_t size = program->sizes[i];
      const reader in = read_row(&rows->in[i], row, size, repeated[i]);
      for (size_t v = 1; !in.mask && v * sizeof(vi8) < granule * size; v++)
        repeated[i][v] = vi8_load(in.data);
      p.data[i] = in.data;
      p.masks[i] = in.mask;
    }
    for (size_t at = 0, count; at < whole; at += count) {
      count = tw_min(block, whole - at);
      run_stages(program, &p, out + at * program->out_size, count, granule);
      for (size_t i = 0; i < program->operands; i++)
        p.data[i] += count * program->sizes[i] & p.masks[i];
    }
    if (whole < rows->length)
      run_end(program, &p, out + whole * program->out_size, rows->length - whole, granule);
    out += rows->length * program->out_size;
  }
}

const struct tw_program_routines TW_ISA(program) = {.run = run};
