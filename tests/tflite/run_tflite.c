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

#include "driver.h"

enum { FIRST_INPUT = 6 };

static void write_output(const char *folder, int index, const TfLiteTensor *tensor) {
  static const char *const types[32] = {
      [kTfLiteFloat32] = "f4",   [kTfLiteInt32] = "i4",  [kTfLiteUInt8] = "u1",
      [kTfLiteInt64] = "i8",     [kTfLiteBool] = "b1",   [kTfLiteInt16] = "i2",
      [kTfLiteComplex64] = "c8", [kTfLiteInt8] = "i1",   [kTfLiteFloat16] = "f2",
      [kTfLiteFloat64] = "f8",   [kTfLiteUInt64] = "u8", [kTfLiteUInt32] = "u4",
      [kTfLiteUInt16] = "u2"};
  extents shape = {TfLiteTensorNumDims(tensor)};
  for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = TfLiteTensorDim(tensor, axis);
  write_npy(folder, (size_t)index, types[TfLiteTensorType(tensor)], &shape,
            TfLiteTensorData(tensor), TfLiteTensorByteSize(tensor));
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

  extents shape;
  for (int i = 0; i < inputs; i++) {
    (void)fclose(open_npy(arguments[FIRST_INPUT + 2 * i], &shape));
    int dims[MOST_AXES];
    for (int axis = 0; axis < shape.rank; axis++) dims[axis] = (int)shape.dims[axis];
    need(TfLiteInterpreterResizeInputTensor(interpreter, i, dims, shape.rank) == kTfLiteOk,
         "resize");
  }
  need(TfLiteInterpreterAllocateTensors(interpreter) == kTfLiteOk, "allocate");
  for (int i = 0; i < inputs; i++) {
    FILE *file = open_npy(arguments[FIRST_INPUT + 2 * i], &shape);
    TfLiteTensor *tensor = TfLiteInterpreterGetInputTensor(interpreter, i);
    read_data(file, TfLiteTensorData(tensor), TfLiteTensorByteSize(tensor));
  }
  need(TfLiteInterpreterInvoke(interpreter) == kTfLiteOk, "run");
  for (int i = 0; i < TfLiteInterpreterGetOutputTensorCount(interpreter); i++)
    write_output(arguments[4], i, TfLiteInterpreterGetOutputTensor(interpreter, i));
  TfLiteInterpreterDelete(interpreter);
  return 0;
}
