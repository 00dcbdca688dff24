// Writing files whole or not at all, as the command, Python and the delegates' cache do.
#ifndef TWITE_SAVE_H
#define TWITE_SAVE_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TWITE_PATH_BYTES 4096

typedef struct twite_piece {
  const void *bytes;
  size_t size;
} twite_piece;

typedef struct twite_new_file {
  const char *path;
  twite_piece pieces[2]; // Its content: a header, say, and then the data.
  bool is_private;       // If it is new, only its owner may read it.
  bool is_removed;       // It is not written, but removed together with the others' arrival.
} twite_new_file;

// Writes each file under a hidden name, and only when all are whole gives them their own names, so
// a full disk or a signal loses nothing. A file that is replaced keeps its permissions, and a link
// keeps leading to it. A device, a pipe or /dev/stdout is simply written to.
TWITE_API twite_status twite_save(const twite_new_file *files, size_t count, twite_error *error);

// Where writing to a path leads.
typedef struct twite_destination {
  char path[TWITE_PATH_BYTES]; // Absolute, with all links followed. The file need not exist.
  int descriptor; // For a name such as /dev/stdout, the open file that it means; else -1.
} twite_destination;

// False, with errno set, if its folder cannot be reached.
TWITE_API bool twite_find_destination(const char *path, twite_destination *found);
// Makes those that are missing on the way to `path`. A failure shows when the file is written.
TWITE_API void twite_make_folders(const char *path);

#ifdef __cplusplus
}
#endif
#endif
