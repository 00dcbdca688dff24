#include "objects.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct OrtStatus {
  OrtErrorCode code;
  const char *message; // It follows the struct.
};

// A null status would mean success, so this one needs no memory.
static OrtStatus no_memory = {.code = ORT_FAIL, .message = "out of memory"};

OrtStatus *ort_memory_status(void) { return &no_memory; }

OrtStatus *ort_CreateStatus(OrtErrorCode code, const char *message) {
  if (!message) message = "";
  const size_t size = strlen(message) + 1;
  OrtStatus *status = malloc(sizeof *status + size);
  if (!status) return &no_memory;
  *status = (OrtStatus){.code = code, .message = memcpy(status + 1, message, size)};
  return status;
}

OrtStatus *ort_format_status(OrtErrorCode code, const char *format, ...) {
  char message[sizeof(twite_error) + 256];
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  return ort_CreateStatus(code, message);
}

OrtStatus *ort_status(twite_status status, const twite_error *error) {
  if (!status) return NULL;
  return ort_CreateStatus(status == TWITE_INVALID       ? ORT_INVALID_ARGUMENT
                          : status == TWITE_UNSUPPORTED ? ORT_NOT_IMPLEMENTED
                                                        : ORT_FAIL,
                          error->message);
}

OrtErrorCode ort_GetErrorCode(const OrtStatus *status) { return status ? status->code : ORT_OK; }

const char *ort_GetErrorMessage(const OrtStatus *status) { return status ? status->message : ""; }

void ort_ReleaseStatus(OrtStatus *status) {
  if (status != &no_memory) free(status);
}
