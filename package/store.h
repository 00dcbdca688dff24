// The files of a package, in a folder or in a zip. No name reaches outside it.
#pragma once

#include <twite/twite.h>

#define TW_MANIFEST "metadata/MANIFEST"

typedef struct tw_store {
  struct zip *zip; // Null for a folder.
  char *root;      // The folder's real path, or the zip's top folder: "" or "name/".
  uint64_t budget; // How many more bytes may be read into memory.
} tw_store;

// Starts from a zeroed store, which must be closed even after a failure.
twite_status tw_store_open(tw_store *store, const char *path, twite_error *error);
void tw_store_close(tw_store *store);

// The caller frees `*bytes`, even after a failure.
twite_status tw_store_read(tw_store *store, const char *name, uint64_t limit, char **bytes,
                           size_t *size, twite_error *error);
// A folder's model is mapped. A zip's is unpacked into `*bytes`, which must outlive it.
twite_status tw_store_open_model(tw_store *store, const char *name,
                                 const twite_model_options *options, twite_model **model,
                                 char **bytes, twite_error *error);
