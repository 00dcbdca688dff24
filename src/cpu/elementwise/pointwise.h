// Loops over elements. The output may be where an input is.
#pragma once

#include "ops/elementwise/binary.h"

typedef enum tw_unary {
  TW_UNARY_CLAMP, // To [first, second].
  TW_UNARY_LEAKY, // With the slope `first`.
  TW_UNARY_LOGISTIC,
  TW_UNARY_SILU,
  TW_UNARY_TANH,
  TW_UNARY_HARD_SWISH,
  TW_UNARY_GELU,
  TW_UNARY_GELU_BY_TANH,
  TW_UNARY_EXP,
  TW_UNARY_LOG,
  TW_UNARY_SQRT,
  TW_UNARY_RSQRT,
  TW_UNARY_SQUARE,
  TW_UNARY_NEG,
  TW_UNARY_ABS,
} tw_unary;

typedef struct tw_unary_call {
  tw_unary kind;
  float first, second;
} tw_unary_call;

typedef enum tw_binary {
  TW_BINARY_ADD,
  TW_BINARY_SUB,
  TW_BINARY_MUL, // Bytes have only these three.
  TW_BINARY_DIV,
  TW_BINARY_MAX,
  TW_BINARY_MIN,
  TW_BINARY_SQUARED_DIFFERENCE,
  TW_BINARY_PRELU,
} tw_binary;

typedef struct tw_operand {
  const void *data;
  size_t row_stride; // In elements.
  bool repeats;      // One value serves the whole row.
} tw_operand;

// An 8-bit sum in one step, as (a × a_factor + b × b_factor + offset) >> TW_QUICK_BITS. That is
// within TW_QUICK_DOUBT of the exact rule's unrounded value, so it is right unless it falls that
// near a tie. The offset includes the doubt.
enum { TW_QUICK_BITS = 19, TW_QUICK_DOUBT = 288 };
typedef struct tw_quick_sum {
  bool serves;
  uint32_t a_factor, b_factor, offset;
} tw_quick_sum;

typedef struct tw_binary_call {
  tw_binary kind;
  twite_type type; // f32, i8 or u8.
  tw_range clamp;
  tw_binary_params params;
  tw_quick_sum quick;
} tw_binary_call;

typedef struct tw_binary_rows {
  tw_operand a, b;
  void *out; // Dense.
  size_t rows, length;
} tw_binary_rows;

typedef struct tw_pointwise_routines {
  void (*unary)(const tw_unary_call *call, const float *in, float *out, size_t count);
  void (*binary)(const tw_binary_call *call, const tw_binary_rows *rows);
  void (*arrange_table)(const uint8_t plain[256], uint8_t table[256]);
  void (*look_up)(const uint8_t table[256], const uint8_t *in, uint8_t *out, size_t count);
} tw_pointwise_routines;
