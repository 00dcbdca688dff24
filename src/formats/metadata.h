// How readers add to a module's metadata.
//
// Metadata never changes a result, so its damage must not stop a model from opening. A reader
// therefore looks at it through a view of the file of its own, whose damage only sets the
// metadata's `is_damaged`. If memory runs out, these calls leave the module's region `exhausted`.
#pragma once

#include "formats/read.h"

// Whether a value or an archive of this size is kept in memory.
static inline bool tw_keeps_metadata(const tw_source *source, size_t bytes) {
  return bytes <= TWITE_SMALL_METADATA || source->keep_metadata;
}

// Appends an entry, with copies of its key and its value. Neither needs to be terminated.
void tw_add_metadata(const tw_source *source, tw_module *module, twite_metadata entry);
// The same for a field of the format. An empty one is left out.
void tw_add_metadata_field(const tw_source *source, tw_module *module, const char *key,
                           const void *value, size_t bytes);
