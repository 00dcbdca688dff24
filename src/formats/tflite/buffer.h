// A TFLite buffer, for all that read the file's own tables.
#pragma once

#include "formats/wire/flatbuffer.h"

enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE, BUFFER_FIELDS };

// Its bytes lie in the table, or in a large file past the FlatBuffer. An offset of 1 is a writer's
// placeholder.
static inline tw_fb_vector tw_tflite_buffer_bytes(tw_fb_table buffer) {
  const uint64_t offset = (uint64_t)tw_fb_i64(buffer, BUFFER_OFFSET, 0);
  return offset > 1 ? tw_fb_range(buffer.file, offset, (uint64_t)tw_fb_i64(buffer, BUFFER_SIZE, 0))
                    : tw_fb_list(buffer, BUFFER_DATA, 1);
}
