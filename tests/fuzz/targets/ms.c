// MindSpore Lite files, damaged in any way.
#include "../fuzz.h"
#include "../tree.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const format *found = format_of(bytes, size);
  if (!found || found == &ms_format) exercise(bytes, size, NULL);
  return 0;
}
