// Runs a model that needs an operator named "Softsign", x / (1 + |x|), on numbers from the command
// line: custom_operator MODEL -3 0 0.5
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <twite/extend.h>

static twite_status softsign_shape(void *context, twite_node *node, twite_error *error) {
  (void)context;
  const twite_tensor *in = twite_node_input(node, 0), *out = twite_node_output(node, 0);
  if (!in || !out || twite_tensor_type(in) != TWITE_F32 || twite_tensor_type(out) != TWITE_F32) {
    snprintf(error->message, sizeof error->message, "it takes and gives float32");
    return TWITE_UNSUPPORTED;
  }
  return twite_node_set_output_dims(node, 0, twite_tensor_dims(in), twite_tensor_rank(in), error);
}

static twite_status softsign_run(void *context, twite_node *node, twite_error *error) {
  (void)context;
  (void)error;
  const twite_tensor *in = twite_node_input(node, 0);
  const float *x = twite_tensor_data(in);
  float *y = twite_node_output_data(node, 0);
  for (size_t i = 0; i < twite_tensor_bytes(in) / sizeof *x; i++) y[i] = x[i] / (1 + fabsf(x[i]));
  return TWITE_OK;
}

static const twite_operator softsign = {
    .size = sizeof softsign, .name = "Softsign", .shape = softsign_shape, .run = softsign_run};

int main(int argc, char **argv) {
  enum { MOST = 64 };
  float numbers[MOST];
  int64_t count = 0;
  for (; count + 2 < argc && count < MOST; count++) numbers[count] = strtof(argv[count + 2], NULL);

  const twite_operator *const operators[] = {&softsign};
  const twite_model_options options = {
      .size = sizeof options, .operators = operators, .operator_count = 1};
  twite_error error = {.message = "usage: custom_operator MODEL NUMBER..."};
  twite_model *model = NULL;
  twite_session *session = NULL;
  const bool failed =
      count == 0 || twite_model_open(argv[1], &options, &model, &error) ||
      twite_session_create(model, NULL, &session, &error) ||
      twite_session_resize_input(session, 0, &count, 1, &error) ||
      twite_session_set_input(session, 0, numbers, (size_t)count * sizeof *numbers, &error) ||
      twite_session_run(session, &error);
  const twite_tensor *output = failed ? NULL : twite_session_output(session, 0);
  if (failed) fprintf(stderr, "%s\n", error.message);
  for (size_t i = 0; output && i < twite_tensor_bytes(output) / sizeof(float); i++)
    printf("%g\n", (double)((const float *)twite_tensor_data(output))[i]);
  twite_session_free(session);
  twite_model_free(model);
  return failed;
}
