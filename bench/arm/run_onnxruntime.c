// Runs a model twice on ONNX Runtime, on one thread, and marks the second run. Its inputs are
// float32 or int64.
//
//     run_onnxruntime MODEL [FILE.npy]...
#include "driver.h"
#include "onnxruntime/types.h"

#define ORTCHAR_T char
#define HAS(name, ...) OrtStatus *(*name)(__VA_ARGS__);
#define GIVES(result, name, ...) result (*name)(__VA_ARGS__);
#define TAKES(name) OrtStatus *(*name)(void *);
#define LACKS TAKES
#define TABLE TAKES
#define EMPTY TAKES
static const struct {
#include "onnxruntime/entries.h"
} * ort;
const OrtApiBase *OrtGetApiBase(void);

enum { API_VERSION = 20, FLOAT32 = 1, INT64 = 7, MOST_TENSORS = 64 };
#define MUST(call) need(ort->call == NULL, #call)

static OrtValue *read_input(OrtAllocator *allocator, const char *path) {
  extents shape;
  FILE *file = open_npy(path, &shape);
  const long start = ftell(file);
  need(fseek(file, 0, SEEK_END) == 0, "measure an input");
  size_t size = (size_t)(ftell(file) - start), count = 1;
  for (int axis = 0; axis < shape.rank; axis++) count *= (size_t)shape.dims[axis];
  need(fseek(file, start, SEEK_SET) == 0 && (size == 4 * count || size == 8 * count), "read it");
  OrtValue *value;
  void *data;
  MUST(CreateTensorAsOrtValue(allocator, shape.dims, (size_t)shape.rank,
                              size == 4 * count ? FLOAT32 : INT64, &value));
  MUST(GetTensorMutableData(value, &data));
  read_data(file, data, size);
  return value;
}

int main(int count, char **arguments) {
  OrtEnv *environment;
  OrtSessionOptions *options;
  OrtSession *session;
  OrtAllocator *allocator;
  const char *input_names[MOST_TENSORS], *output_names[MOST_TENSORS];
  const OrtValue *inputs[MOST_TENSORS];
  OrtValue *outputs[MOST_TENSORS] = {0};
  size_t input_count = (size_t)count - 2, output_count;
  ort = OrtGetApiBase()->GetApi(API_VERSION);
  MUST(CreateEnv(3, "", &environment));
  MUST(DisableTelemetryEvents(environment));
  MUST(CreateSessionOptions(&options));
  MUST(SetIntraOpNumThreads(options, 1));
  MUST(CreateSession(environment, arguments[1], options, &session));
  MUST(GetAllocatorWithDefaultOptions(&allocator));
  MUST(SessionGetOutputCount(session, &output_count));
  need(input_count <= MOST_TENSORS && output_count <= MOST_TENSORS, "hold the tensors");
  for (size_t i = 0; i < input_count; i++) {
    MUST(SessionGetInputName(session, i, allocator, (char **)&input_names[i]));
    inputs[i] = read_input(allocator, arguments[2 + i]);
  }
  for (size_t i = 0; i < output_count; i++)
    MUST(SessionGetOutputName(session, i, allocator, (char **)&output_names[i]));
#define RUN                                                                                        \
  Run(session, NULL, input_names, inputs, input_count, output_names, output_count, outputs)
  MUST(RUN);
  MARKED(MUST(RUN));
  return 0;
}
