// A private copy of a TFLite file's tables, for the interfaces that show them.
//
// Such an interface cannot go on reading the file, which may change. A small file is copied whole.
// Of a larger one only the tables are, and a constant is read if it is asked for while the file is
// still as it was.
#pragma once

#include "formats/tflite/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { TW_SMALL_FILE = 8 << 20 };

// Copies the file to the same offsets in `copy`, but for the pages that hold only a buffer's bytes.
// In fresh memory, those then take no room.
static inline void tw_tflite_copy_tables(tw_fb file, unsigned char *copy) {
  enum { BUFFERS_SLOT = 4, PAGE = 4096 };
  bool *is_skipped = calloc(file.size / PAGE + 1, sizeof *is_skipped);
  const tw_fb_vector buffers = tw_fb_list(tw_fb_root(&file), BUFFERS_SLOT, 4);
  // Buffers that overlap could make this long, so it stops once they add up to the file.
  for (size_t i = 0, total = 0; is_skipped && i < buffers.count && total < file.size; i++) {
    const tw_fb_vector bytes = tw_tflite_buffer_bytes(tw_fb_table_at(buffers, i));
    const size_t start = bytes.count ? (size_t)(bytes.items - file.bytes) : 0;
    for (size_t page = (start + PAGE - 1) / PAGE; page < (start + bytes.count) / PAGE; page++)
      is_skipped[page] = true;
    total += bytes.count;
  }
  for (size_t at = 0; at < file.size; at += PAGE)
    if (!is_skipped || !is_skipped[at / PAGE])
      memcpy(copy + at, file.bytes + at, file.size - at < PAGE ? file.size - at : PAGE);
  free(is_skipped);
}
