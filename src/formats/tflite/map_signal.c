// Spectra, complex numbers and random numbers.
#include "formats/tflite/mapping.h"

#include "ops/control/control.h"
#include "ops/control/random.h"
#include "ops/sequence/signal.h"

// The count of blocks drawn is a variable, so resetting a session restarts the sequence.
static twite_status build_random(tw_tflite_op *op) {
  const size_t given = op->row->op->inputs - 1;
  TW_TRY(tw_tflite_need(op, given, 1));
  // LiteRT keeps only the low 32 bits of each seed.
  tw_random_attrs attrs = {(uint64_t)(int32_t)tw_fb_i64(op->options, 0, 0),
                           (uint64_t)(int32_t)tw_fb_i64(op->options, 1, 0)};
  attrs.is_unseeded = !attrs.key && !attrs.stream;
  const tw_variable counter = tw_random_variable(op->row->name, &attrs);
  int32_t variable;
  TW_TRY(tw_add_variable(op->graph->module, &counter, &variable, op->error));
  tw_tensor *in[3] = {op->in[0], given > 1 ? op->in[1] : NULL};
  tw_tensor *after = tw_graph_add_like(op->graph, &counter.like);
  in[given] = tw_graph_add_like(op->graph, &counter.like);
  TW_TRY(tw_add_read_variable(op->graph, variable, in[given], op->error));
  TW_TRY(tw_tflite_add(
      op, (tw_node){.attrs = &attrs, .in = in, .in_count = given + 1, TW_OUT(op->out[0], after)}));
  return tw_add_assign_variable(op->graph, variable, after, op->error);
}

const tw_tflite_row tw_tflite_signal[] = {
    {131, "RFFT2D", 0, &tw_op_rfft2d},
    {133, "IMAG", 0, &tw_op_imaginary},
    {134, "REAL", 0, &tw_op_real},
    {135, "COMPLEX_ABS", 0, &tw_op_magnitude},
    {146, "RANDOM_STANDARD_NORMAL", 114, &tw_op_random_normal, build_random},
    {148, "RANDOM_UNIFORM", 114, &tw_op_random_uniform, build_random},
    {149, "MULTINOMIAL", 114, &tw_op_multinomial, build_random},
    {0},
};
