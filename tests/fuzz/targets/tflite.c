// TFLite and Circle files, damaged in any way. TensorFlow Lite's C API has their tables kept too.
#include "../fuzz.h"
#include "../tree.h"

#include "objects.h"

#include <string.h>

static void ignore(void *context, const char *text, va_list arguments) {
  (void)context, (void)text, (void)arguments;
}

static void look_at(const TfLiteTensor *tensor) {
  if (!tensor) return;
  if (TfLiteTensorName(tensor)) touch(TfLiteTensorName(tensor), 1);
  if (TfLiteTensorData(tensor)) touch(TfLiteTensorData(tensor), TfLiteTensorByteSize(tensor));
  for (int32_t axis = 0; axis < TfLiteTensorNumDims(tensor); axis++) TfLiteTensorDim(tensor, axis);
}

static void use_signature(TfLiteSignatureRunner *runner) {
  if (!runner) return;
  const char *name = TfLiteSignatureRunnerGetInputName(runner, 0);
  if (name) TfLiteSignatureRunnerResizeInputTensor(runner, name, (int[]){2, 3}, 2);
  if (TfLiteSignatureRunnerAllocateTensors(runner) == kTfLiteOk)
    TfLiteSignatureRunnerInvoke(runner);
  for (int32_t i = 0; i < 4 && (name = TfLiteSignatureRunnerGetOutputName(runner, i)); i++)
    look_at(TfLiteSignatureRunnerGetOutputTensor(runner, name));
  TfLiteSignatureRunnerDelete(runner);
}

static void use_c_api(const uint8_t *bytes, size_t size) {
  TfLiteModel *model = TfLiteModelCreateWithErrorReporter(bytes, size, ignore, NULL);
  TfLiteInterpreter *it =
      TfLiteInterpreterCreate(model, &(TfLiteInterpreterOptions){.reporter = {ignore}});
  if (it) {
    if (TfLiteInterpreterAllocateTensors(it) == kTfLiteOk) TfLiteInterpreterInvoke(it);
    for (int i = 0; TfLiteInterpreterGetTensor(it, i); i++)
      look_at(TfLiteInterpreterGetTensor(it, i));
    for (int32_t i = 0; i < 3; i++)
      use_signature(
          TfLiteInterpreterGetSignatureRunner(it, TfLiteInterpreterGetSignatureKey(it, i)));
  }
  TfLiteInterpreterDelete(it);
  TfLiteModelDelete(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const format *found = format_of(bytes, size);
  if (found != &tflite_format && found != &circle_format) return 0;
  exercise(bytes, size, NULL);
  if (size % 4 == 0) use_c_api(bytes, size);
  return 0;
}
