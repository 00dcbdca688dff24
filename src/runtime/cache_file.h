// A file in a cache folder. Its name is its key, and it holds its content and then a checksum of
// the key and the content. It appears whole or not at all, and is never written in place.
#pragma once

#include "base/hash.h"
#include "base/memory.h"
#include "base/os/files.h"
#include <twite/save.h>

typedef struct tw_cache_file {
  tw_digest key;
  char path[TWITE_PATH_BYTES];
} tw_cache_file;

twite_status tw_cache_name(tw_cache_file *file, const char *folder, tw_digest key,
                           const char *suffix, twite_error *error);
// The content, which begins a page; null if the file is missing or damaged. Either way the caller
// unmaps `mapping`.
twite_piece tw_cache_load(const tw_cache_file *file, tw_mapping *mapping);
// The content is the pieces, each but the last padded with zeros to a multiple of TW_ALIGNMENT.
twite_status tw_cache_store(const tw_cache_file *file, const twite_piece *pieces, size_t count,
                            tw_heap *heap, twite_error *error);
