#include <twite/save.h>

#include "base/arith.h"
#include "base/error.h"
#include "base/os/file_calls.h"
#include "base/os/files.h"
#include "base/os/system.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

void twite_make_folders(const char *path) {
  char folder[TWITE_PATH_BYTES] = "";
  for (size_t i = 0; path[i] && i + 1 < sizeof folder; i++) {
    if (i && tw_is_separator(path[i])) tw_make_folder(folder);
    folder[i] = path[i];
  }
}

// The files of one call.
typedef struct batch {
  const twite_new_file *files;
  size_t count;
  tw_next_piece *next; // If this is set, it gives the content of the only file.
  void *context;
  uint64_t number;
  twite_status status;
  twite_error *error;
} batch;

// One file on its way.
typedef struct pending_file {
  const batch *all;
  const twite_new_file *file;
  twite_destination to;
  char draft[TWITE_PATH_BYTES]; // The hidden name, in the same folder.
  bool exists, is_stream;
} pending_file;

static bool locate(pending_file *f, const twite_new_file *file, uint64_t number, size_t index) {
  f->file = file;
  if (!twite_find_destination(file->path, &f->to)) return false;
  tw_file_facts old;
  f->exists = tw_describe_path(file->path, &old);
  f->is_stream = f->to.descriptor >= 0 || (f->exists && old.kind != TW_REGULAR_FILE);
  errno = ENAMETOOLONG;
  return (size_t)snprintf(f->draft, sizeof f->draft, "%.*s.twite-partial-%016" PRIx64 "%016zx",
                          (int)tw_folder_length(f->to.path), f->to.path, number,
                          index) < sizeof f->draft;
}

static bool write_piece(int to, twite_piece piece) {
  for (size_t done = 0; done < piece.size;) {
    const ptrdiff_t written =
        tw_write_bytes(to, (const char *)piece.bytes + done, piece.size - done);
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) done += (size_t)written;
  }
  return true;
}

static bool write_pieces(int to, const pending_file *f) {
  for (size_t i = 0; i < TW_LENGTH(f->file->pieces); i++)
    if (!write_piece(to, f->file->pieces[i])) return false;
  for (twite_piece piece; f->all->next && (piece = f->all->next(f->all->context)).size;)
    if (!write_piece(to, piece)) return false;
  return true;
}

// Leaves errno as the first failure set it.
static bool close_written(int file, bool is_sound) {
  const int cause = errno;
  const bool is_closed = tw_close(file);
  if (!is_sound) errno = cause;
  return is_sound && is_closed;
}

// The stages. Each is done for all the files before the next begins.
typedef bool stage(const pending_file *f);

static bool write_stream(const pending_file *f) {
  if (!f->is_stream || f->file->is_removed) return true;
  if (f->to.descriptor >= 0) return write_pieces(f->to.descriptor, f);
  const int to = tw_open_stream(f->file->path);
  return to >= 0 && close_written(to, write_pieces(to, f));
}

static bool write_draft(const pending_file *f) {
  if (f->is_stream || f->file->is_removed) return true;
  const int to = tw_open_draft(f->draft, f->exists ? f->to.path : NULL, f->file->is_private);
  // The new content must be on the disk before the old is let go, in case the power fails.
  return to >= 0 && close_written(to, write_pieces(to, f) && (!f->exists || tw_sync(to)));
}

static bool remove_old(const pending_file *f) {
  return !f->file->is_removed || tw_remove(f->file->path) || errno == ENOENT;
}

static bool give_name(const pending_file *f) {
  return f->is_stream || f->file->is_removed || tw_rename(f->draft, f->to.path);
}

static bool remove_draft(const pending_file *f) { return tw_remove(f->draft); }

static twite_status for_all(stage *work, const batch *b) {
  pending_file f = {.all = b};
  for (size_t i = 0; i < b->count; i++)
    if (!(locate(&f, &b->files[i], b->number, i) && work(&f)) && work != remove_draft)
      return tw_fail(b->error, TWITE_SYSTEM, "cannot %s %s: %s",
                     b->files[i].is_removed ? "remove" : "write", b->files[i].path,
                     strerror(errno));
  return TWITE_OK;
}

static void replace_files(void *argument) {
  batch *b = argument;
  b->status = for_all(write_draft, b);
  if (!b->status) b->status = for_all(remove_old, b);
  if (!b->status) b->status = for_all(give_name, b);
  if (b->status) (void)for_all(remove_draft, b);
}

static twite_status save(batch b) {
  b.number = tw_fresh_seed();
  TW_TRY(for_all(write_stream, &b)); // A pipe may wait, so Ctrl-C works.
  // A signal is held back until the files have all arrived, or their drafts are gone.
  tw_without_signals(replace_files, &b);
  return b.status;
}

twite_status twite_save(const twite_new_file *files, size_t count, twite_error *error) {
  return save((batch){.files = files, .count = count, .error = error});
}

twite_status tw_save_private(const char *path, tw_next_piece *next, void *context,
                             twite_error *error) {
  const twite_new_file file = {.path = path, .is_private = true};
  return save(
      (batch){.files = &file, .count = 1, .next = next, .context = context, .error = error});
}
