// All of TensorFlow Lite's c_api.h, and four of c_api_experimental.h. It follows types.h, or in
// tests/tflite/check_headers.py the published headers, with which it must agree.
#pragma once

#pragma GCC visibility push(default)

typedef void tflite_reporter(void *context, const char *format, va_list arguments);

const char *TfLiteVersion(void);
const char *TfLiteExtensionApisVersion(void);
int TfLiteSchemaVersion(void);

TfLiteModel *TfLiteModelCreate(const void *bytes, size_t size);
TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *bytes, size_t size,
                                                tflite_reporter *report, void *context);
TfLiteModel *TfLiteModelCreateFromFile(const char *path);
TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path, tflite_reporter *report,
                                                        void *context);
void TfLiteModelDelete(TfLiteModel *model);

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void);
TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options);
void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options);
void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads);
void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteDelegate *delegate);
void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions *options, TfLiteOperator *op);
void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              tflite_reporter *report, void *context);
TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable);

TfLiteInterpreter *TfLiteInterpreterCreate(const TfLiteModel *model,
                                           const TfLiteInterpreterOptions *options);
void TfLiteInterpreterDelete(TfLiteInterpreter *it);
int32_t TfLiteInterpreterGetInputTensorCount(const TfLiteInterpreter *it);
int32_t TfLiteInterpreterGetOutputTensorCount(const TfLiteInterpreter *it);
const int *TfLiteInterpreterInputTensorIndices(const TfLiteInterpreter *it);
const int *TfLiteInterpreterOutputTensorIndices(const TfLiteInterpreter *it);
int32_t TfLiteInterpreterGetInputTensorIndex(const TfLiteInterpreter *it, int32_t index);
int32_t TfLiteInterpreterGetOutputTensorIndex(const TfLiteInterpreter *it, int32_t index);
TfLiteTensor *TfLiteInterpreterGetInputTensor(const TfLiteInterpreter *it, int32_t index);
const TfLiteTensor *TfLiteInterpreterGetOutputTensor(const TfLiteInterpreter *it, int32_t index);
TfLiteTensor *TfLiteInterpreterGetTensor(const TfLiteInterpreter *it, int index);
TfLiteStatus TfLiteInterpreterResizeInputTensor(TfLiteInterpreter *it, int32_t index,
                                                const int *dims, int32_t rank);
TfLiteStatus TfLiteInterpreterAllocateTensors(TfLiteInterpreter *it);
TfLiteStatus TfLiteInterpreterInvoke(TfLiteInterpreter *it);
TfLiteStatus TfLiteInterpreterCancel(const TfLiteInterpreter *it);
TfLiteStatus TfLiteInterpreterResetVariableTensors(TfLiteInterpreter *it);

int32_t TfLiteInterpreterGetSignatureCount(const TfLiteInterpreter *it);
const char *TfLiteInterpreterGetSignatureKey(const TfLiteInterpreter *it, int32_t index);
TfLiteSignatureRunner *TfLiteInterpreterGetSignatureRunner(const TfLiteInterpreter *it,
                                                           const char *key);
void TfLiteSignatureRunnerDelete(TfLiteSignatureRunner *runner);
size_t TfLiteSignatureRunnerGetInputCount(const TfLiteSignatureRunner *runner);
size_t TfLiteSignatureRunnerGetOutputCount(const TfLiteSignatureRunner *runner);
const char *TfLiteSignatureRunnerGetInputName(const TfLiteSignatureRunner *runner, int32_t index);
const char *TfLiteSignatureRunnerGetOutputName(const TfLiteSignatureRunner *runner, int32_t index);
TfLiteTensor *TfLiteSignatureRunnerGetInputTensor(TfLiteSignatureRunner *runner, const char *name);
const TfLiteTensor *TfLiteSignatureRunnerGetOutputTensor(const TfLiteSignatureRunner *runner,
                                                         const char *name);
TfLiteStatus TfLiteSignatureRunnerResizeInputTensor(TfLiteSignatureRunner *runner, const char *name,
                                                    const int *dims, int32_t rank);
TfLiteStatus TfLiteSignatureRunnerAllocateTensors(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerInvoke(TfLiteSignatureRunner *runner);
TfLiteStatus TfLiteSignatureRunnerCancel(TfLiteSignatureRunner *runner);

TfLiteType TfLiteTensorType(const TfLiteTensor *tensor);
int32_t TfLiteTensorNumDims(const TfLiteTensor *tensor);
int32_t TfLiteTensorDim(const TfLiteTensor *tensor, int32_t axis);
size_t TfLiteTensorByteSize(const TfLiteTensor *tensor);
void *TfLiteTensorData(const TfLiteTensor *tensor);
const char *TfLiteTensorName(const TfLiteTensor *tensor);
TfLiteQuantizationParams TfLiteTensorQuantizationParams(const TfLiteTensor *tensor);
TfLiteStatus TfLiteTensorCopyFromBuffer(TfLiteTensor *tensor, const void *from, size_t size);
TfLiteStatus TfLiteTensorCopyToBuffer(const TfLiteTensor *tensor, void *to, size_t size);

#pragma GCC visibility pop
