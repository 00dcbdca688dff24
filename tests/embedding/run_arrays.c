// The plainest form of `twite run`, on the core alone. The model is put at an odd address, which
// some CPUs mind.
//
//     run_arrays run MODEL --out-dir DIR [--reference] [--threads N] [--precision f16]
//                [--marked] [-i FILE.npy]...
#include "driver.h"

#include <string.h>
#include <twite/twite.h>

static twite_error error;

static void must(twite_status status) {
  if (!status) return;
  (void)fprintf(stderr, "%s\n", error.message);
  exit(1);
}

// From its second byte on.
static char *read_model(const char *path, size_t *size) {
  FILE *file = fopen(path, "rb");
  need(file && fseek(file, 0, SEEK_END) == 0, "open the model");
  *size = (size_t)ftell(file);
  char *bytes = malloc(*size + 1);
  need(bytes && fseek(file, 0, SEEK_SET) == 0, "read the model");
  read_data(file, bytes + 1, *size);
  return bytes;
}

static void fill_input(twite_session *session, size_t index, const char *path) {
  extents shape;
  FILE *file = open_npy(path, &shape);
  must(twite_session_resize_input(session, index, shape.dims, (size_t)shape.rank, &error));
  read_data(file, twite_session_input_data(session, index),
            twite_tensor_bytes(twite_session_input(session, index)));
}

static void write_output(const char *folder, size_t index, const twite_tensor *tensor) {
  static const char *const types[] = {
      [TWITE_F32] = "f4", [TWITE_F16] = "f2", [TWITE_F64] = "f8", [TWITE_C64] = "c8",
      [TWITE_I8] = "i1",  [TWITE_U8] = "u1",  [TWITE_I16] = "i2", [TWITE_U16] = "u2",
      [TWITE_I32] = "i4", [TWITE_U32] = "u4", [TWITE_I64] = "i8", [TWITE_U64] = "u8",
      [TWITE_BOOL] = "b1"};
  extents shape = {(int)twite_tensor_rank(tensor)};
  memcpy(shape.dims, twite_tensor_dims(tensor), (size_t)shape.rank * sizeof *shape.dims);
  write_npy(folder, index, types[twite_tensor_type(tensor)], &shape, twite_tensor_data(tensor),
            twite_tensor_bytes(tensor));
}

int main(int count, char **arguments) {
  need(count >= 5, "understand the arguments");
  twite_model_options opening = {sizeof opening};
  twite_session_options running = {sizeof running};
  bool is_marked = false;
  for (int i = 5; i < count; i++) {
    is_marked |= strcmp(arguments[i], "--marked") == 0;
    if (strcmp(arguments[i - 1], "--precision") == 0 && strcmp(arguments[i], "f16") == 0)
      opening.precision = TWITE_F16;
    opening.reference |= strcmp(arguments[i], "--reference") == 0;
    if (strcmp(arguments[i - 1], "--threads") == 0)
      running.threads = strtoul(arguments[i], NULL, 10);
  }
  size_t size;
  char *bytes = read_model(arguments[2], &size);
  twite_model *model;
  twite_session *session;
  must(twite_model_open_memory(bytes + 1, size, &opening, &model, &error));
  must(twite_session_create(model, &running, &session, &error));
  for (int i = 5, input = 0; i < count; i++)
    if (strcmp(arguments[i - 1], "-i") == 0) fill_input(session, (size_t)input++, arguments[i]);
  must(twite_session_run(session, &error));
  if (is_marked) MARKED(must(twite_session_run(session, &error)));
  for (size_t i = 0; i < twite_model_output_count(model, 0); i++)
    write_output(arguments[4], i, twite_session_output(session, i));
  twite_session_free(session);
  twite_model_free(model);
  free(bytes);
  return 0;
}
