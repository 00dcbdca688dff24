// The loops over elements that each instruction set has. An output may be where an input is.
#pragma once

#include "ops/elementwise/binary.h"

enum { TW_OPERANDS = 3 };

// What a loop works on. Unless its description says otherwise, the count must be a multiple of the
// elements in a vector of its narrowest type.
typedef struct tw_strip {
  const char *in[TW_OPERANDS];
  // Offsets into an operand are masked with this: all ones, or 0 for copies of one value, as many
  // as the count must be a multiple of.
  size_t masks[TW_OPERANDS];
  char *out;
  size_t count;
} tw_strip;

// after + ((x − before) << left) × factor, held to the range.
typedef struct tw_rescaling {
  int32_t before, left, after;
  tw_factor factor;
  tw_int_range range;
} tw_rescaling;

typedef union tw_constants {
  struct {
    float first, second;
  };
  struct {
    bool is_unsigned, negates; // For integers, and for comparisons.
  };
  struct {
    float scale;
    int32_t zero;
    twite_type type;
    bool to_even;
  };
  tw_int_range range;
  tw_rescaling rescaling;
  const void *table;
} tw_constants;

typedef void tw_loop(const tw_strip *strip, const tw_constants *constants);

// Rows of a broadcast.
typedef struct tw_operand {
  const void *data;
  size_t row_stride; // In elements.
  bool repeats;      // One value serves the whole row.
} tw_operand;

typedef struct tw_operand_rows {
  tw_operand in[TW_OPERANDS];
  void *out; // Dense.
  size_t rows, length;
} tw_operand_rows;

struct tw_program;
typedef void tw_rows_fn(const struct tw_program *program, const tw_operand_rows *rows);

// Each X(NAME, value) is a function of the vectors a and b and the constants first and second.
// Those of one value that models spend time in: in float32 they take any count.
// clang-format off
#define TW_COMMON_FUNCTIONS(X) \
  X(CLAMP, vreal_min(second, vreal_max(first, a))) \
  X(LEAKY, vreal_select(a < 0, a * first, a)) \
  X(LOGISTIC, vreal_logistic(a)) \
  X(SILU, a * vreal_logistic(a)) \
  X(TANH, vreal_tanh(a)) \
  X(HARD_SWISH, hard_swish(a)) \
  X(GELU, a * vreal_normal_cdf(a)) \
  X(GELU_BY_TANH, gelu_by_tanh(a)) \
  X(EXP, vreal_exp(a)) \
  X(LOG, vreal_log(a)) \
  X(SQRT, vreal_sqrt(a)) \
  X(RSQRT, 1 / vreal_sqrt(a)) \
  X(SQUARE, a * a) \
  X(NEG, -a) \
  X(ABS, vreal_abs(a)) \
  X(ERF, vreal_erf(a)) \
  X(SIN, vreal_sin(a)) \
  X(COS, vreal_cos(a))
#define TW_OTHER_FUNCTIONS(X) \
  X(ELU, vreal_elu(a, first)) \
  X(SOFTPLUS, vreal_softplus(a)) \
  X(EXPM1, vreal_expm1(a)) \
  X(LOG1P, vreal_log1p(a)) \
  X(TAN, vreal_tan(a)) \
  X(ASIN, vreal_asin(a)) \
  X(ACOS, vreal_acos(a)) \
  X(ATAN, vreal_atan(a)) \
  X(SINH, vreal_sinh(a)) \
  X(COSH, vreal_cosh(a)) \
  X(ASINH, vreal_asinh(a)) \
  X(ACOSH, vreal_acosh(a)) \
  X(ATANH, vreal_atanh(a)) \
  X(SIGN, sign(a)) \
  X(FLOOR, vreal_floor(a)) \
  X(CEIL, -vreal_floor(-a)) \
  X(ROUND, vreal_round(a)) \
  X(ROUND_AWAY, vreal_round_away(a)) \
  X(TRUNCATE, vreal_truncate(a)) \
  X(ZERO_FOR_NAN, vreal_select(vreal_is_nan(a), vreal_splat(0), a)) \
  X(CUBE, a * a * a) \
  X(HALF_POWER, half_power(a))
// In float32 these have a form for rows too.
#define TW_COMMON_ARITHMETIC(X) \
  X(ADD, a + b) \
  X(SUB, a - b) \
  X(MUL, a * b) \
  X(DIV, a / b) \
  X(MAX, vreal_select(vreal_is_nan(a), a, vreal_max(a, b))) \
  X(MIN, vreal_select(vreal_is_nan(a), a, vreal_min(a, b))) \
  X(SQUARED_DIFFERENCE, (a - b) * (a - b)) \
  X(PRELU, vreal_select(a < 0, a * b, a))
#define TW_OTHER_ARITHMETIC(X) \
  X(POW, vreal_pow(a, b)) \
  X(ATAN2, vreal_atan2(a, b)) \
  X(REMAINDER, vreal_remainder(a, b)) \
  X(FLOOR_MOD, floor_mod(a, b))
#define TW_REAL_COMPARISONS(X) X(EQUAL, a == b) X(LESS, a < b) X(LESS_EQUAL, a <= b)
// clang-format on

#define TW_REAL_NAME(name, value) TW_REAL_##name,
typedef enum tw_real_loop {
  TW_NO_REAL_LOOP,
  TW_COMMON_FUNCTIONS(TW_REAL_NAME) TW_OTHER_FUNCTIONS(TW_REAL_NAME)
      TW_COMMON_ARITHMETIC(TW_REAL_NAME) TW_OTHER_ARITHMETIC(TW_REAL_NAME)
          TW_REAL_COMPARISONS(TW_REAL_NAME) TW_REAL_LOOPS
} tw_real_loop;

struct tw_doubles_routines {
  tw_loop *loops[TW_REAL_LOOPS];
};

struct tw_floats_routines {
  tw_loop *loops[TW_REAL_LOOPS], *multiply_complex;
  // From TW_REAL_ADD on. They take any length, and clamp.
  tw_rows_fn *arithmetic[TW_REAL_PRELU - TW_REAL_ADD + 1];
  // Two or more nodes at once, each rounded as it would be alone.
  tw_rows_fn *multiply_add, *subtract_multiply, *clip; // The last is min(max(a, b), c).
  tw_loop *quantize_by; // round(a / b) + c, and then TW_CAST_F32_BYTE.
};

// Sums and products wrap.
typedef enum tw_whole_loop {
  TW_NO_WHOLE_LOOP,
  TW_WHOLE_ADD,
  TW_WHOLE_SUB,
  TW_WHOLE_MUL,
  TW_WHOLE_AND,
  TW_WHOLE_OR,
  TW_WHOLE_XOR,
  TW_WHOLE_MAX,
  TW_WHOLE_MIN,
  TW_WHOLE_EQUAL,
  TW_WHOLE_LESS,
  TW_WHOLE_SELECT,
  TW_WHOLE_ABS,
  // These are for 32 and 64 bits alone.
  TW_WHOLE_SHIFT_LEFT,
  TW_WHOLE_SHIFT_RIGHT, // By less than the width.
  // These are for 64 bits. A divisor of 0 gives some number.
  TW_WHOLE_DIV,
  TW_WHOLE_FLOOR_DIV,
  TW_WHOLE_REMAINDER,
  TW_WHOLE_FLOOR_MOD,
  TW_WHOLE_POW,
  TW_WHOLE_LOOPS
} tw_whole_loop;

struct tw_integers_routines {
  tw_loop *loops[4][TW_WHOLE_LOOPS]; // For elements of 1, 2, 4 and 8 bytes.
  tw_loop *both, *either, *differ;   // Of bools.
  // These take any count.
  bool (*has_zero)(const void *data, size_t count, size_t size);
  void (*count_up)(void *out, size_t count, size_t size, uint64_t start, uint64_t step);
};

// As tw_op_cast does them. Signs do not matter to an integer that gets narrower.
typedef enum tw_cast_loop {
  TW_CAST_I8_I32,
  TW_CAST_U8_I32,
  TW_CAST_I16_I32,
  TW_CAST_U16_I32,
  TW_CAST_I32_I64,
  TW_CAST_U32_I64,
  TW_CAST_I64_I32,
  TW_CAST_I32_I16,
  TW_CAST_I32_I8,
  TW_CAST_I32_F32,
  TW_CAST_I64_F32,
  TW_CAST_I32_F64,
  TW_CAST_I64_F64,
  TW_CAST_U64_F64,
  TW_CAST_F16_F32,
  TW_CAST_BF16_F32,
  TW_CAST_F32_F16,
  TW_CAST_F32_BF16,
  TW_CAST_F32_F64,
  TW_CAST_F64_F32,
  TW_CAST_F32_I32,
  TW_CAST_F32_I64,
  TW_CAST_F64_I64,
  TW_CAST_F64_U64,
  // These saturate to the constants' range.
  TW_CAST_F32_BYTE,
  TW_CAST_F32_WORD,
  TW_CAST_F64_I32,
  TW_CAST_LOOPS
} tw_cast_loop;

struct tw_casts_routines {
  tw_loop *loops[TW_CAST_LOOPS];
};

typedef struct tw_boundaries {
  int32_t count;
  float values[]; // Ascending.
} tw_boundaries;

// Each has a table among its constants.
struct tw_pieces_routines {
  tw_loop *curve, *sigmoid; // On int16, with a tw_curve and a tw_sigmoid_curve.
  tw_loop *bucket;          // How many of the tw_boundaries each float has reached.
};

// An 8-bit sum in one step, as (a × a_factor + b × b_factor + offset) >> bits. That is within
// `doubt` of the exact rule's unrounded value, so it is right unless it falls that near a tie. The
// offset includes the doubt.
typedef struct tw_quick_sum {
  bool serves;
  int32_t bits, doubt;
  uint32_t a_factor, b_factor, offset;
} tw_quick_sum;

typedef struct tw_byte_arithmetic {
  bool subtracts;
  tw_binary_params params;
  tw_quick_sum quick;
} tw_byte_arithmetic;

struct tw_quantized_routines {
  // For unsigned and for signed bytes, with a tw_byte_arithmetic as the table. They take any
  // length.
  tw_rows_fn *sum[2], *multiply[2];
  // On int32. The division is TensorFlow Lite's, with the rescaling's factor, and saturates.
  tw_loop *rescale, *divide;
  void (*arrange_table)(const uint8_t plain[256], uint8_t table[256]);
  void (*look_up)(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count);
  // Optional: a quicker one for a plain table, on a CPU with TW_CPU_AVX512_VBMI.
  void (*permute)(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count);
};
