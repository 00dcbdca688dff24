// A program that knows only TensorFlow Lite's C API. It takes the plainest form of the twite
// command's arguments, so that the same cases can be run through it:
//
//     run_tflite run MODEL --out-dir DIR [-i FILE.npy]...
#ifdef OWN_DECLARATIONS
#include "tflite/types.h"

#include "tflite/functions.h"
#else
#include "tflite/c/c_api.h"
#endif

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_INPUT = 6, NPY_PREFIX = 10, NPY_HEADER = 246, MOST_AXES = 8 };

static void need(bool condition, const char *what) {
  if (condition) return;
  (void)fprintf(stderr, "run_tflite: could not %s\n", what);
  exit(1);
}

// Leaves the file at its data.
static FILE *open_npy(const char *path, int dims[MOST_AXES], int *rank) {
  FILE *file = fopen(path, "rb");
  unsigned char prefix[NPY_PREFIX];
  char header[256] = "";
  need(file && fread(prefix, sizeof prefix, 1, file) && !prefix[9] &&
           fread(header, prefix[8], 1, file),
       "read an input");
  char *next = strchr(header, '(');
  need(next && strstr(header, "False"), "read an input that is not row-major");
  for (*rank = 0; *rank < MOST_AXES && next[strspn(next, "(, ")] != ')';)
    dims[(*rank)++] = (int)strtol(next + 1, &next, 10);
  return file;
}

static void write_npy(const char *folder, int index, const TfLiteTensor *tensor) {
  static const char *const types[32] = {
      [kTfLiteFloat32] = "f4",   [kTfLiteInt32] = "i4",  [kTfLiteUInt8] = "u1",
      [kTfLiteInt64] = "i8",     [kTfLiteBool] = "b1",   [kTfLiteInt16] = "i2",
      [kTfLiteComplex64] = "c8", [kTfLiteInt8] = "i1",   [kTfLiteFloat16] = "f2",
      [kTfLiteFloat64] = "f8",   [kTfLiteUInt64] = "u8", [kTfLiteUInt32] = "u4",
      [kTfLiteUInt16] = "u2"};
  char path[4096], header[NPY_HEADER];
  need(types[TfLiteTensorType(tensor)], "write an output of this type");
  int used = sprintf(header, "{'descr': '<%s', 'fortran_order': False, 'shape': (",
                     types[TfLiteTensorType(tensor)]);
  for (int axis = 0; axis < TfLiteTensorNumDims(tensor); axis++)
    used += sprintf(header + used, "%d,", (int)TfLiteTensorDim(tensor, axis));
  (void)sprintf(header + used, ")}");
  (void)snprintf(path, sizeof path, "%s/out%d.npy", folder, index);
  FILE *file = fopen(path, "wb");
  const size_t size = TfLiteTensorByteSize(tensor);
  need(file &&
           fprintf(file, "\x93NUMPY\1%c%c%c%-*s\n", 0, NPY_HEADER, 0, NPY_HEADER - 1, header) > 0 &&
           fwrite(TfLiteTensorData(tensor), 1, size, file) == size && fclose(file) == 0,
       "write an output");
}

int main(int count, char **arguments) {
  need(count >= FIRST_INPUT - 1, "understand the arguments");
  TfLiteModel *model = TfLiteModelCreateFromFile(arguments[2]);
  TfLiteInterpreterOptions *options = TfLiteInterpreterOptionsCreate();
  TfLiteInterpreterOptionsSetNumThreads(options, 2);
  TfLiteInterpreter *interpreter = TfLiteInterpreterCreate(model, options);
  TfLiteInterpreterOptionsDelete(options);
  TfLiteModelDelete(model);
  need(interpreter, "open the model");
  const int inputs = TfLiteInterpreterGetInputTensorCount(interpreter);
  need(count == FIRST_INPUT - 1 + 2 * inputs, "match the inputs");

  int dims[MOST_AXES], rank;
  for (int i = 0; i < inputs; i++) {
    (void)fclose(open_npy(arguments[FIRST_INPUT + 2 * i], dims, &rank));
    need(TfLiteInterpreterResizeInputTensor(interpreter, i, dims, rank) == kTfLiteOk, "resize");
  }
  need(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk, "allocate");
  for (int i = 0; i < inputs; i++) {
    FILE *file = open_npy(arguments[FIRST_INPUT + 2 * i], dims, &rank);
    TfLiteTensor *tensor = TfLiteInterpreterGetInputTensor(interpreter, i);
    const size_t size = TfLiteTensorByteSize(tensor);
    need(fread(TfLiteTensorData(tensor), 1, size, file) == size && fclose(file) == 0,
         "fill an input");
  }
  need(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk, "run");
  for (int i = 0; i < TfLiteInterpreterGetOutputTensorCount(interpreter); i++)
    write_npy(arguments[4], i, TfLiteInterpreterGetOutputTensor(interpreter, i));
  TfLiteInterpreterDelete(interpreter);
  return 0;
}
