// In place of each files.c and save.c, for TWITE_FILES=OFF.
#include "base/os/files.h"
#include <twite/save.h>

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static twite_status refuse(twite_error *error) {
  return tw_fail(error, TWITE_UNSUPPORTED,
                 "this build uses no files: it was made with TWITE_FILES=OFF");
}

twite_status tw_map_file(const char *path, tw_mapping *mapping, twite_error *error) {
  return tw_map_descriptor(-1, 0, 0, mapping, error);
}

twite_status tw_map_descriptor(int file, uint64_t offset, uint64_t length, tw_mapping *mapping,
                               twite_error *error) {
  *mapping = (tw_mapping){0};
  return refuse(error);
}

twite_status tw_map_beside(const char *path, const char *name, tw_mapping *mapping,
                           twite_error *error) {
  return tw_map_file(name, mapping, error);
}

bool tw_descriptor_was_written(int file, tw_stamp then) { return false; }
bool tw_path_was_written(const char *path, const char *name, tw_stamp then) { return false; }

bool tw_identify_descriptor(int file, tw_stamp mapped, bool flushes, tw_identity *identity) {
  return false;
}

bool tw_identify_path(const char *path, const char *name, tw_stamp mapped, bool flushes,
                      tw_identity *identity) {
  return false;
}

void tw_mapping_fetch(const tw_mapping *mapping, const void *bytes, size_t size) {}
void tw_mapping_drop(const tw_mapping *mapping, const void *bytes, size_t size) {}
void tw_unmap(tw_mapping *mapping) {}

twite_status twite_save(const twite_new_file *files, size_t count, twite_error *error) {
  return refuse(error);
}

twite_status tw_save_private(const char *path, tw_next_piece *next, void *context,
                             twite_error *error) {
  return refuse(error);
}

bool twite_find_destination(const char *path, twite_destination *found) { return false; }
void twite_make_folders(const char *path) {}

bool tw_exists(const char *path) { return false; }
void tw_read_text(const char *path, char *text, size_t size) { *text = 0; }

void tw_read_numbers(const char *path, int64_t *numbers, size_t count) {
  memset(numbers, 0, count * sizeof *numbers);
}
