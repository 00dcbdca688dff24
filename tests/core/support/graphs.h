// Builds seeded graphs directly from canonical operators, and runs them through the API.
#pragma once

#include "ops/spatial/conv.h"
#include "runtime/model.h"

#if __has_include(<setjmp.h>) // For cmocka. WebAssembly has neither.
#include <setjmp.h>
#endif
#include <stdarg.h>

#include <cmocka.h>

#define assert_ok(call)                                                                            \
  do {                                                                                             \
    twite_error error = {0};                                                                       \
    if ((call) != TWITE_OK) fail_msg("%s", error.message);                                         \
  } while (0)

typedef struct builder {
  tw_graph *graph;
  uint64_t random;
} builder;

typedef void recipe(builder *b);

builder begin_graph(tw_module *module, uint64_t seed);

int64_t between(builder *b, int64_t low, int64_t high); // Both ends included.
float uniform(builder *b, float low, float high);
static inline bool one_in(builder *b, int64_t n) { return between(b, 1, n) == 1; }
#define ONE_OF(b, type, ...)                                                                       \
  ((type[]){__VA_ARGS__}[between(b, 0, sizeof((type[]){__VA_ARGS__}) / sizeof(type) - 1)])
#define SHAPE(...) ((tw_shape){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

// Quantised types get a scale and a zero point under which they span about ±`reach`.
tw_tensor *add_value(builder *b, twite_type type, float reach);
tw_tensor *add_input(builder *b, twite_type type, tw_shape shape);
tw_tensor *add_random(builder *b, twite_type type, tw_shape shape, float reach);
void add_output(builder *b, tw_tensor *tensor);
// Gives the first output, with its shape set.
tw_tensor *add_node(builder *b, tw_node node);
tw_range some_clamp(builder *b);
tw_tensor *add_result(builder *b, twite_type type);
tw_tensor *add_unary(builder *b, const tw_op *op, tw_tensor *x);
tw_tensor *add_binary(builder *b, const tw_op *op, tw_tensor *x, tw_tensor *y);

// A convolution's or matrix product's types.
typedef struct scheme {
  twite_type data, weights;
  tw_row_mode rows;
} scheme;

scheme some_scheme(builder *b);
// Weights with `depth` in each sum and their output channels on `axis`, and a bias to go with them.
tw_tensor *add_weights(builder *b, scheme s, tw_shape shape, int axis, int64_t depth);
tw_tensor *add_bias(builder *b, scheme s, int64_t channels);
// A square SAME convolution; `outs` of 0 makes it depthwise.
tw_tensor *add_conv(builder *b, scheme s, tw_tensor *data, int64_t outs, int size, int stride,
                    tw_range clamp);

// A null `isa` means the reference kernels, with no passes.
twite_model *build_model(recipe *make, uint64_t seed, const tw_isa *isa);
twite_model *begin_model(recipe *make, uint64_t seed, const tw_isa *isa); // As a reader leaves it.
// With seeded inputs.
twite_session *start_session(const twite_model *model, size_t threads, uint64_t seed);
const tw_isa *best_isa(void);
bool can_use(const tw_isa *isa);
// The steps that run on the kernel of this name.
size_t steps_on(const twite_session *session, const char *kernel);
