// ONNX and .ort files, damaged in any way. One that may name external data is opened by its path.
#include "../fuzz.h"
#include "../tree.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  const bool is_ort = size >= 8 && memcmp(bytes + 4, "ORTM", 4) == 0;
  if (!is_ort && format_of(bytes, size) != &onnx_format) return 0;
  const char *path = NULL;
  if (memmem(bytes, size, "location", strlen("location"))) {
    static const uint8_t page[4096];
    place_file("weights", page, sizeof page);
    path = place_file("model", bytes, size);
  }
  exercise(bytes, size, path);
  return 0;
}
