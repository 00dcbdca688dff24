#include "cpu/elementwise/broadcast.h"

#include "cpu/move/copy.h"

#include <string.h>

void tw_plan_walk(tw_broadcast_walk *walk, const tw_shape *out, const tw_shape *const in[],
                  size_t operands) {
  *walk = (tw_broadcast_walk){0};
  int64_t strides[TW_OPERANDS][TWITE_MAX_RANK];
  for (size_t i = 0; i < operands; i++) tw_broadcast_strides(in[i], out->rank, strides[i]);
  for (int axis = out->rank - 1; axis >= 0; axis--) {
    if (out->dims[axis] == 1) continue;
    bool merges = walk->rank > 0;
    for (size_t i = 0; i < operands && merges; i++)
      merges =
          (size_t)strides[i][axis] == walk->strides[i][walk->rank - 1] * walk->dims[walk->rank - 1];
    if (!merges) {
      for (size_t i = 0; i < operands; i++) walk->strides[i][walk->rank] = (size_t)strides[i][axis];
      walk->dims[walk->rank++] = 1;
    }
    walk->dims[walk->rank - 1] *= (size_t)out->dims[axis];
  }
  for (size_t i = 0; walk->rank == 0 && i < operands; i++) walk->strides[i][0] = 1;
  while (walk->rank < 2) walk->dims[walk->rank++] = 1;
}

enum { SHORT_BYTES = 48, MIDDLING_BYTES = 256, LONG_BYTES = 2048 };

// Writes up to SHORT_BYTES beyond the row.
static void fill_row(char *to, const char *from, size_t size, size_t bytes) {
  typedef uint64_t words __attribute__((vector_size(16), aligned(1), may_alias));
  uint64_t value;
  uint32_t half = (uint8_t)*from * 0x01010101U;
  if (size == 2) half = *(const uint16_t *)from * 0x00010001U;
  if (size == 4) memcpy(&half, from, sizeof half);
  value = (uint64_t)half << 32 | half;
  if (size == 8) memcpy(&value, from, sizeof value);
  for (words *next = (words *)to; (char *)next < to + bytes; next += 3)
    next[0] = next[1] = next[2] = value + (words){0};
}

// An operand's next `count` short rows, from `first` on, as one row: where they lie, or in `room`.
static tw_operand as_one_row(tw_operand operand, size_t first, size_t count, size_t length,
                             size_t size, void *room) {
  const char *from = (const char *)operand.data + first * operand.row_stride * size;
  const size_t bytes = length * size, stride = operand.row_stride * size;
  if (operand.repeats ? stride == 0 : stride == bytes)
    return (tw_operand){from, 0, operand.repeats};
  if (!operand.repeats && (stride || first == 0))
    tw_copy_rows(room, from, (tw_copy_axis){(ptrdiff_t)count, (ptrdiff_t)stride, (ptrdiff_t)bytes},
                 bytes);
  for (size_t row = 0; operand.repeats && row < count; row++, from += stride)
    fill_row((char *)room + row * bytes, from, size, bytes);
  return (tw_operand){room};
}

// Rows that leave much of a vector empty go better as long ones, against copies of the operands.
// So do all short rows of a program in stages, which has more to do for each row.
static bool gains_by_joining(const tw_program *program, const tw_operand_rows *rows,
                             const tw_isa *isa) {
  const size_t bytes = rows->length * program->widest;
  if (program->stages[0].loop) return rows->rows >= 2 && bytes <= LONG_BYTES / 4;
  if (rows->rows < 8 || (bytes & (isa->lanes * sizeof(float) - 1)) == 0) return false;
  if (bytes <= SHORT_BYTES) return true;
  if (bytes > MIDDLING_BYTES || rows->rows * bytes < (size_t)4 * LONG_BYTES) return false;
  for (size_t i = 0; i < program->operands;
       i++) { // One copy of each, or none, must serve all rows.
    const tw_operand *in = &rows->in[i];
    if (in->repeats || (in->row_stride != 0 && in->row_stride != rows->length)) return false;
  }
  return true;
}

__attribute__((noinline)) static void run_joined(const tw_program *program,
                                                 const tw_operand_rows *rows) {
  uint64_t rooms[TW_OPERANDS][(LONG_BYTES + SHORT_BYTES) / sizeof(uint64_t)];
  const size_t most = LONG_BYTES / (rows->length * program->widest);
  for (size_t first = 0; first < rows->rows; first += most) {
    const size_t count = tw_min(most, rows->rows - first);
    tw_operand_rows joined = {.out = (char *)rows->out + first * rows->length * program->out_size,
                              .rows = 1,
                              .length = count * rows->length};
    for (size_t i = 0; i < program->operands; i++)
      joined.in[i] =
          as_one_row(rows->in[i], first, count, rows->length, program->sizes[i], rooms[i]);
    program->run(program, &joined);
  }
}

void tw_run_walk(const tw_broadcast_walk *walk, const tw_program *program, const tw_isa *isa,
                 const void *const in[], void *out, size_t first, size_t count) {
  size_t index[TWITE_MAX_RANK] = {0};
  for (size_t axis = 0, rest = first; rest > 0; axis++) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): an empty result has no elements to ask for.
    index[axis] = rest < walk->dims[axis] ? rest : rest % walk->dims[axis];
    rest = rest < walk->dims[axis] ? 0 : rest / walk->dims[axis];
  }
  const size_t length = walk->dims[0];
  for (char *to = out; count > 0;) {
    tw_operand_rows rows = {.out = to, .rows = 1, .length = tw_min(count, length - index[0])};
    if (rows.length == length && count > length) {
      rows.rows = walk->dims[1] - index[1];
      if (rows.rows * length > count) rows.rows = count / length;
    }
    for (size_t i = 0; i < program->operands; i++) {
      size_t offset = 0;
      for (size_t axis = 0; axis < walk->rank; axis++)
        offset += index[axis] * walk->strides[i][axis];
      rows.in[i] = (tw_operand){in[i] ? (const char *)in[i] + offset * program->sizes[i] : to,
                                walk->strides[i][1], walk->strides[i][0] == 0};
    }
    if (rows.rows > 1 && gains_by_joining(program, &rows, isa))
      run_joined(program, &rows);
    else
      program->run(program, &rows);
    const size_t done = rows.rows * rows.length;
    to += done * program->out_size;
    count -= done;
    index[0] = 0;
    index[1] += rows.rows;
    for (size_t axis = 1; axis + 1 < walk->rank && index[axis] == walk->dims[axis]; axis++) {
      index[axis] = 0;
      index[axis + 1]++;
    }
  }
}
