// Models, options and the reporting of errors.
#include "objects.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// The release of TensorFlow Lite whose c_api.h this has in full.
const char *TfLiteVersion(void) { return "2.19.0+twite." TWITE_VERSION; }
const char *TfLiteExtensionApisVersion(void) { return TfLiteVersion(); }
int TfLiteSchemaVersion(void) { return 3; }

static void print(void *context, const char *format, va_list arguments) {
  (void)context;
  char text[sizeof(twite_error)];
  (void)vsnprintf(text, sizeof text, format, arguments);
  for (char *next = text; *next; next++) // A model's names must not steer the terminal.
    if ((unsigned char)*next < ' ' || *next == 0x7F) *next = '?';
  (void)fprintf(stderr, "ERROR: %s\n", text);
}

TfLiteStatus tflite_fail(reporter to, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (to.report ? to.report : print)(to.context, format, arguments);
  va_end(arguments);
  return kTfLiteError;
}

TfLiteStatus tflite_status(reporter to, twite_status status, const twite_error *error) {
  if (status == TWITE_OK) return kTfLiteOk;
  tflite_fail(to, "%s", error->message);
  return status == TWITE_CANCELLED ? kTfLiteCancelled : kTfLiteError;
}

static twite_status load(TfLiteModel *model, const char *path, size_t size, twite_error *error) {
  const twite_model_options options = {.size = sizeof options, .keep_tables = true};
  TRY(path ? tflite_open_file(model, path, &options, error)
           : twite_model_open_memory(model->bytes, size, &options, &model->model, error));
  const char *format = twite_model_format(model->model);
  if (strcmp(format, "tflite") == 0 || strcmp(format, "circle") == 0) return TWITE_OK;
  return FAIL(TWITE_UNSUPPORTED, "the model is %s: open it with twite.h", format);
}

static TfLiteModel *create(const char *path, const void *bytes, size_t size, reporter to) {
  TfLiteModel *model = malloc(sizeof *model);
  if (!model) return NULL;
  *model = (TfLiteModel){.owners = 1, .bytes = bytes, .size = size};
  twite_error error;
  const twite_status status = load(model, path, size, &error);
  if (!status) return model;
  tflite_fail(to, "%.1000s%s%s", path ? path : "", path ? ": " : "", error.message);
  TfLiteModelDelete(model);
  return NULL;
}

TfLiteModel *TfLiteModelCreateWithErrorReporter(const void *bytes, size_t size,
                                                tflite_reporter *report, void *context) {
  return create(NULL, bytes, size, (reporter){report, context});
}

TfLiteModel *TfLiteModelCreateFromFileWithErrorReporter(const char *path, tflite_reporter *report,
                                                        void *context) {
  return create(path, NULL, 0, (reporter){report, context});
}

TfLiteModel *TfLiteModelCreate(const void *bytes, size_t size) {
  return TfLiteModelCreateWithErrorReporter(bytes, size, NULL, NULL);
}

TfLiteModel *TfLiteModelCreateFromFile(const char *path) {
  return TfLiteModelCreateFromFileWithErrorReporter(path, NULL, NULL);
}

void TfLiteModelDelete(TfLiteModel *model) {
  if (!model || --model->owners) return;
  twite_model_free(model->model);
  tflite_close_file(model->file);
  free(model);
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCreate(void) {
  return calloc(1, sizeof(TfLiteInterpreterOptions));
}

TfLiteInterpreterOptions *TfLiteInterpreterOptionsCopy(const TfLiteInterpreterOptions *options) {
  TfLiteInterpreterOptions *copy = TfLiteInterpreterOptionsCreate();
  if (copy) *copy = *options;
  return copy;
}

void TfLiteInterpreterOptionsDelete(TfLiteInterpreterOptions *options) { free(options); }

void TfLiteInterpreterOptionsSetNumThreads(TfLiteInterpreterOptions *options, int32_t threads) {
  options->threads = threads;
}

void TfLiteInterpreterOptionsAddDelegate(TfLiteInterpreterOptions *options,
                                         TfLiteDelegate *delegate) {
  if (delegate) options->unmet = "delegates";
}

void TfLiteInterpreterOptionsAddOperator(TfLiteInterpreterOptions *options, TfLiteOperator *op) {
  if (op) options->unmet = "operators";
}

void TfLiteInterpreterOptionsSetErrorReporter(TfLiteInterpreterOptions *options,
                                              tflite_reporter *report, void *context) {
  options->reporter = (reporter){report, context};
}

TfLiteStatus TfLiteInterpreterOptionsEnableCancellation(TfLiteInterpreterOptions *options,
                                                        bool enable) {
  options->can_cancel = enable;
  return kTfLiteOk;
}
