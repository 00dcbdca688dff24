// What the operators' mappings write with. A refusal sticks, so a mapping need not check each step,
// but the shapes that it sees may be unchecked: it indexes only through `axis_of` and `int_at`.
#pragma once

#include <math.h>
#include <twite/extend.h>

#include "common/protobuf_writer.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

// A tensor of the ONNX graph. All zero is an omitted one.
typedef struct term {
  size_t id;
  twite_type type;
  bool is_number; // A list of one int64, which is written only if a node needs it.
  int64_t number;
} term;

// Twite's order of axes, or that with the last axis moved to second place, as ONNX's spatial
// operators have it. A value is transposed only when a reader wants the other.
typedef enum layout { AS_IS, CHANNELS_FIRST } layout;

typedef struct forms {
  term stored[2], real[2]; // By layout.
} forms;

typedef struct writer {
  message nodes, constants, node; // `node` is the last one, which can still take attributes.
  forms *values;                  // By id.
  size_t terms;
  const char *const *names; // Of the first terms: the graph's inputs and outputs.
  size_t name_count;
  const char *prefix; // Of all other names.
  int opset, wanted_opset;
  bool is_fixed; // Every value's shape is a fact.
  bool is_trial; // Only to see whether it can be done.
  bool half, is_out_of_memory;
  bool has_stopped;  // The present operation is refused, or in a trial cannot be judged yet.
  char refusal[160]; // Empty in the second case.
  const twite_operation *op;
} writer;

typedef struct mapping {
  const char *operators; // Twite's names, parted by spaces.
  void (*write)(writer *w);
  const char *attributes; // Those that it understands.
  bool keeps_scale;       // It acts on stored values, so its output has its input's scale.
} mapping;

// Each list is ended by a row of zeros.
extern const mapping pointwise_mappings[], layer_mappings[], spatial_mappings[],
    movement_mappings[], sequence_mappings[], indexing_mappings[];
const mapping *mapping_of(const twite_operation *operation);

// ---- writer.c: nodes, attributes and constants

__attribute__((format(printf, 2, 3))) term refuse(writer *w, const char *format, ...);
void need_opset(writer *w, int opset);
int onnx_type(twite_type type); // 0 if ONNX has none.
twite_type working_type(const writer *w, twite_type type);
void put_name(const writer *w, message *to, int field, term named);

void begin_node(writer *w, const char *op, const term *inputs, size_t input_count,
                const term *outputs, size_t output_count);
term new_term(writer *w, twite_type type);
// A type of 0 is the first input's.
term typed_node(writer *w, twite_type type, const char *op, const term *inputs, size_t count);
#define TERMS(...) (const term[]){__VA_ARGS__}, LENGTH(((const term[]){__VA_ARGS__}))
#define NODE(op, ...) typed_node(w, 0, op, TERMS(__VA_ARGS__))
#define TEST(op, ...) typed_node(w, TWITE_BOOL, op, TERMS(__VA_ARGS__))
#define NONE ((term){0})
void end_node(writer *w);

// These add to the last node.
void set_int(writer *w, const char *name, int64_t number);
void set_ints(writer *w, const char *name, const int64_t *numbers, size_t count);
void set_float(writer *w, const char *name, double number);
void set_text(writer *w, const char *name, const char *text);
void set_texts(writer *w, const char *name, const char *const *texts, size_t count);

// float32 data is narrowed if the writer is `half`.
term constant(writer *w, twite_type type, const int64_t *dims, size_t rank, const void *data);
term scalar(writer *w, twite_type type, double value); // An integer saturates.
#define LIKE(x, value) scalar(w, (x).type, value)
term ints(writer *w, const int64_t *numbers, size_t count);
#define NUMBERS(...) (const int64_t[]){__VA_ARGS__}, LENGTH(((const int64_t[]){__VA_ARGS__}))
#define INTS(...) ints(w, NUMBERS(__VA_ARGS__))

// ---- shapes.c: small expressions. Those on numbers write no node.

static inline term number(int64_t n) { return (term){0, TWITE_I64, true, n}; }
term cast(writer *w, term x, twite_type type);
term transposed(writer *w, term x, const int64_t *order, size_t rank);
term concatenated(writer *w, int64_t axis, const term *parts, size_t count);
term joined(writer *w, const term *lists, size_t count);
#define JOIN(...) joined(w, TERMS(__VA_ARGS__))
term reckon(writer *w, term a, char sign, term b); // One of + - * /.
term as_scalar(writer *w, term x);
term shape_of(writer *w, term x);
term reduced(writer *w, const char *op, term x, term axes, bool keep_dims);

// Whether it has data. If not, the operation stops.
bool need_data(writer *w, const twite_value *value);
// Each refuses what is out of range, and then gives 0.
int64_t int_at(writer *w, const twite_value *value, size_t index);
size_t axis_of(writer *w, int64_t axis, size_t rank);
size_t rank_of(writer *w, const twite_value *value); // Refuses an unknown one.
bool is_known(const writer *w, const twite_value *value, size_t axis);
term extent(writer *w, const twite_value *value, size_t axis);
term list_of(writer *w, const twite_value *value);             // As 1-D int64.
term entry(writer *w, const twite_value *value, size_t index); // One element of that.

// ---- values.c: operands and results

static inline const twite_value *in(const writer *w, size_t index) {
  return twite_operand(w->op, index);
}
static inline const twite_value *out(const writer *w) { return w->op->outputs[0]; }
static inline double real_attribute(const writer *w, const char *name) {
  return twite_number(w->op, name, 0);
}
static inline int64_t attribute(const writer *w, const char *name) {
  return (int64_t)twite_number(w->op, name, 0);
}
static inline bool has_word(const writer *w, const char *name, const char *word) {
  return twite_word_is(w->op, name, word);
}
static inline bool is(const writer *w, const char *op) { return strcmp(w->op->op, op) == 0; }
static inline bool is_float(twite_type type) {
  return type == TWITE_F32 || type == TWITE_F16 || type == TWITE_BF16 || type == TWITE_F64;
}
bool is_scaled(const twite_value *value);
// A convolution's or matrix product's third operand, in real values. It refuses bare integer sums.
term product_bias(writer *w);

// Where an axis of a value lies in a layout.
size_t place_of(size_t axis, size_t rank, layout order);
// CHANNELS_FIRST if that is how the value was made.
layout layout_of(const writer *w, const twite_value *value);
// A null value gives an omitted term.
term stored(writer *w, const twite_value *value, layout order);
term real(writer *w, const twite_value *value, layout order);
term any_form(writer *w, const twite_value *value, layout *order);
// Real values with their axes in this order, after leading axes of 1 have made up the rank.
term arranged(writer *w, const twite_value *value, const int64_t *order, size_t rank);
term broadcast(writer *w, const twite_value *value, layout order, size_t rank);
term dequantized(writer *w, term x, const float *scales, const int32_t *zeros, size_t count,
                 size_t axis);
// Clamps real values, and converts or quantises them to the output's type.
void give(writer *w, size_t output, term x, layout order);
void give_stored(writer *w, size_t output, term x, layout order);
