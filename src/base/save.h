// The one routine that writes files: for the delegates' cache, the command and Python.
#pragma once

#include <twite/twite.h>

enum { TW_PATH_BYTES = 4096 };

typedef struct tw_piece {
  const void *bytes;
  size_t size;
} tw_piece;

typedef struct tw_new_file {
  const char *path;
  tw_piece pieces[2]; // Its content: a header, say, and then the data.
  bool is_private;    // If it is new, only its owner may read it.
  bool is_removed;    // It is not written, but removed together with the others' arrival.
} tw_new_file;

// Writes each file under a hidden name, and only when all are whole gives them their own names, so
// a full disk or a signal loses nothing. A file that is replaced keeps its permissions, and a link
// keeps leading to it. A device, a pipe or /dev/stdout is simply written to.
twite_status tw_save(const tw_new_file *files, size_t count, twite_error *error);

// Where writing to a path leads.
typedef struct tw_destination {
  char path[TW_PATH_BYTES]; // Absolute, with all links followed. The file need not exist.
  int descriptor;           // For a name such as /dev/stdout, the open file that it means; else -1.
} tw_destination;

// False, with errno set, if its folder cannot be reached.
bool tw_find_destination(const char *path, tw_destination *found);
// Makes those that are missing on the way to `path`. A failure shows when the file is written.
void tw_make_folders(const char *path);
