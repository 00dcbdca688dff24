// Files. A build with TWITE_FILES=OFF has no_files.c behind this, which refuses them all.
#pragma once

#include "base/error.h"
#include "base/os/stamp.h"
#include <twite/save.h>

typedef struct tw_mapping {
  const unsigned char *bytes;
  size_t size;
  tw_stamp stamp; // Of the file, when it was mapped.
} tw_mapping;

static inline bool tw_mapping_holds(const tw_mapping *mapping, const void *address) {
  return (uintptr_t)address - (uintptr_t)mapping->bytes < mapping->size;
}

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error);
// The offset need not be aligned. A length of 0 is the rest of the file.
twite_status tw_map_descriptor(int file, uint64_t offset, uint64_t length, tw_mapping *mapping,
                               twite_error *error);
// Maps the file that the relative `name` leads to from the folder of the file at `path`. With all
// links followed, it must lie under that folder, or under the one that `path` is a link into.
twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error);
// Whether a file has been written to since its stamp. Removing it, or giving its name to
// another file, does not count. A null `name` means `path` itself, and otherwise it is as for
// tw_map_beside.
bool tw_descriptor_was_written(int file, tw_stamp then);
bool tw_path_was_written(const char *path, const char *name, tw_stamp then);
// False if it is not the file that was `mapped`, or if a write could go unnoticed: on a file system
// that is not known to keep such times, or so soon after a change that the clock may not have
// moved. With `flushes`, a later write through another's mapping will be noticed too.
bool tw_identify_descriptor(int file, tw_stamp mapped, bool flushes, tw_identity *identity);
bool tw_identify_path(const char *path, const char *name, tw_stamp mapped, bool flushes,
                      tw_identity *identity);

// Brings in the pages of a part that is about to be read, for less than their faults would cost.
// Does nothing for bytes outside the mapping.
void tw_mapping_fetch(const tw_mapping *mapping, const void *bytes, size_t size);
// Gives back the pages of a part that will not be read soon; a later read brings them in again.
// Does nothing for bytes outside the mapping.
void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size);
void tw_unmap(tw_mapping *mapping);

// As twite_save, for one private file whose pieces come from `next` until one is empty.
typedef twite_piece tw_next_piece(void *context);
twite_status tw_save_private(const char *path, tw_next_piece *next, void *context,
                             twite_error *error);

bool tw_exists(const char *path);
// The start of a small file, terminated; empty if it cannot be read.
void tw_read_text(const char *path, char *text, size_t size);
// The numbers at the start of a small file; 0 where there is none.
void tw_read_numbers(const char *path, int64_t *numbers, size_t count);

#define TW_OUTSIDE_FOLDER "it lies outside the model's folder"
