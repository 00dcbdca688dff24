// Runs a model twice on LiteRT's CPU backend, on one thread, and marks the second run.
//
//     run_litert MODEL [FILE.npy]...
#include "driver.h"

// The wheel has no headers. Every object is a pointer, and a status of 0 is success.
typedef void *handle;
int LiteRtCreateEnvironment(int option_count, const void *options, handle *environment);
int LiteRtCreateModelFromFile(handle environment, const char *path, handle *model);
int LiteRtCreateOptions(handle *options);
int LiteRtSetOptionsHardwareAccelerators(handle options, int accelerators);
int LiteRtCreateCompiledModel(handle environment, handle model, handle options, handle *compiled);
int LiteRtGetModelSignature(handle model, size_t index, handle *signature);
int LiteRtGetNumSignatureOutputs(handle signature, size_t *count);
int LiteRtGetSignatureInputTensorByIndex(handle signature, size_t index, handle *tensor);
int LiteRtGetSignatureOutputTensorByIndex(handle signature, size_t index, handle *tensor);
int LiteRtGetRankedTensorType(handle tensor, void *type);
int LiteRtGetCompiledModelInputBufferRequirements(handle compiled, size_t, size_t, handle *needs);
int LiteRtGetCompiledModelOutputBufferRequirements(handle compiled, size_t, size_t, handle *needs);
int LiteRtCreateManagedTensorBufferFromRequirements(handle environment, const void *type,
                                                    handle needs, handle *buffer);
int LiteRtGetTensorBufferPackedSize(handle buffer, size_t *size);
int LiteRtLockTensorBuffer(handle buffer, void **data, int mode);
int LiteRtUnlockTensorBuffer(handle buffer);
int LiteRtRunCompiledModel(handle compiled, size_t signature, size_t input_count, handle *inputs,
                           size_t output_count, handle *outputs);

enum { ON_CPU = 1, TO_WRITE = 1, MOST_TENSORS = 64 };
#define MUST(call) need((call) == 0, #call)

static handle environment, signature, compiled;

static handle buffer_for(bool is_input, size_t index) {
  handle tensor, needs, buffer;
  uint64_t type[64]; // More room than a tensor's type takes.
  MUST((is_input ? LiteRtGetSignatureInputTensorByIndex
                 : LiteRtGetSignatureOutputTensorByIndex)(signature, index, &tensor));
  MUST((is_input ? LiteRtGetCompiledModelInputBufferRequirements
                 : LiteRtGetCompiledModelOutputBufferRequirements)(compiled, 0, index, &needs));
  MUST(LiteRtGetRankedTensorType(tensor, type));
  MUST(LiteRtCreateManagedTensorBufferFromRequirements(environment, type, needs, &buffer));
  return buffer;
}

int main(int count, char **arguments) {
  handle model, options, inputs[MOST_TENSORS], outputs[MOST_TENSORS];
  size_t input_count = (size_t)count - 2, output_count, size;
  MUST(LiteRtCreateEnvironment(0, NULL, &environment));
  MUST(LiteRtCreateModelFromFile(environment, arguments[1], &model));
  MUST(LiteRtCreateOptions(&options));
  MUST(LiteRtSetOptionsHardwareAccelerators(options, ON_CPU));
  MUST(LiteRtCreateCompiledModel(environment, model, options, &compiled));
  MUST(LiteRtGetModelSignature(model, 0, &signature));
  MUST(LiteRtGetNumSignatureOutputs(signature, &output_count));
  need(input_count <= MOST_TENSORS && output_count <= MOST_TENSORS, "hold the tensors");
  for (size_t i = 0; i < input_count; i++) {
    void *data;
    inputs[i] = buffer_for(true, i);
    MUST(LiteRtGetTensorBufferPackedSize(inputs[i], &size));
    MUST(LiteRtLockTensorBuffer(inputs[i], &data, TO_WRITE));
    read_data(open_npy(arguments[2 + i], &(extents){0}), data, size);
    MUST(LiteRtUnlockTensorBuffer(inputs[i]));
  }
  for (size_t i = 0; i < output_count; i++) outputs[i] = buffer_for(false, i);
  MUST(LiteRtRunCompiledModel(compiled, 0, input_count, inputs, output_count, outputs));
  MARKED(MUST(LiteRtRunCompiledModel(compiled, 0, input_count, inputs, output_count, outputs)));
  return 0;
}
