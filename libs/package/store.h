// The files of a package, in a folder or in a zip. No name reaches outside it.
#pragma once

#include <twite/twite.h>

#define TW_MANIFEST "metadata/MANIFEST"

typedef struct tw_store {
  struct zip *zip;           // Null for a folder.
  char *root;                // The folder's real path, or the zip's top folder: "" or "name/".
  uint64_t budget;           // How many more bytes may be read into memory.
  twite_allocator allocator; // For those bytes.
} tw_store;

// A file that has been read into memory. All zero is none.
typedef struct tw_content {
  char *bytes;
  size_t size;
} tw_content;

// With room for one more byte. False if memory runs out.
bool tw_content_allocate(tw_content *content, const twite_allocator *allocator, size_t size);
void tw_content_free(tw_content *content, const twite_allocator *allocator);

// Starts from a store with only its allocator set, which must be closed even after a failure.
twite_status tw_store_open(tw_store *store, const char *path, twite_error *error);
void tw_store_close(tw_store *store);

// The caller frees `*content`, even after a failure.
twite_status tw_store_read(tw_store *store, const char *name, uint64_t limit, tw_content *content,
                           twite_error *error);
// A zip's model is unpacked into `*content`, which must outlive it.
twite_status tw_store_open_model(tw_store *store, const char *name,
                                 const twite_model_options *options, twite_model **model,
                                 tw_content *content, twite_error *error);
