// What files.c and save.c ask of each system. Paths are UTF-8, and open files are the C library's
// descriptors. A call that fails gives false, null or -1, and sets errno.
#pragma once

#include "base/os/stamp.h"
#include <twite/save.h>

typedef struct tw_file_facts {
  enum { TW_REGULAR_FILE, TW_FOLDER, TW_STREAM } kind; // A stream is a pipe or a device.
  tw_stamp stamp;
} tw_file_facts;

bool tw_is_separator(char letter);
// Of the path's part up to and with its last separator.
static inline size_t tw_folder_length(const char *path) {
  size_t length = 0;
  for (size_t i = 0; path[i]; i++)
    if (tw_is_separator(path[i])) length = i + 1;
  return length;
}
// Absolute, with all links followed. The file must exist.
bool tw_real_path(const char *path, char resolved[TWITE_PATH_BYTES]);
bool tw_describe_path(const char *path, tw_file_facts *facts);
bool tw_describe_descriptor(int file, tw_file_facts *facts);
bool tw_read_identity(int file, bool flushes, tw_identity *identity); // See tw_identify_descriptor.

int tw_open_to_read(const char *path); // It does not wait for a pipe's writer.
ptrdiff_t tw_read_bytes(int file, void *bytes, size_t size);
bool tw_close(int file);

size_t tw_mapping_unit(void); // The offsets and addresses below are multiples of it.
const void *tw_map_pages(int file, uint64_t offset, size_t size);
void tw_fetch_pages(const void *pages, size_t size);
void tw_drop_pages(const void *pages, size_t size);
void tw_unmap_pages(const void *pages, size_t size);

// ---- The system's save.c, which also has twite_find_destination.

int tw_open_stream(const char *path);
// Makes a new file, with the permissions of the one that it is to replace, if that is not null.
int tw_open_draft(const char *path, const char *replaced, bool is_private);
ptrdiff_t tw_write_bytes(int file, const void *bytes, size_t size);
bool tw_sync(int file); // Waits until its content is on the disk.
bool tw_rename(const char *from, const char *to);
bool tw_remove(const char *path);
void tw_make_folder(const char *path);
// Does the work with the thread's signals held back.
void tw_without_signals(void (*work)(void *argument), void *argument);
