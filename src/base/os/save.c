#include <twite/save.h>

#include "base/arith.h"
#include "base/error.h"
#include "base/os/system.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef TW_WITHOUT_THREADS
#define set_signal_mask sigprocmask
#else
#define set_signal_mask pthread_sigmask
#endif

void twite_make_folders(const char *path) {
  char folder[TWITE_PATH_BYTES];
  (void)snprintf(folder, sizeof folder, "%s", path);
  for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
    *slash = 0;
    (void)mkdir(folder, 0777);
  }
}

static bool join(char joined[TWITE_PATH_BYTES], const char *folder, int length, const char *name) {
  errno = ENAMETOOLONG;
  return (size_t)snprintf(joined, TWITE_PATH_BYTES, "%.*s/%s", length, folder, name) <
         TWITE_PATH_BYTES;
}

// realpath would do, but that it refuses a file that is yet to be made, and takes /dev/stdout for
// the file that standard output has been sent to.
bool twite_find_destination(const char *path, twite_destination *found) {
  enum { MOST_LINKS = 40 };
  char next[TWITE_PATH_BYTES], link[TWITE_PATH_BYTES], folder[PATH_MAX], descriptors[PATH_MAX];
  if (!realpath("/dev/fd", descriptors)) *descriptors = 0;
  found->descriptor = -1;
  if (!join(next, ".", *path != '/', path)) return false;
  for (int links = 0; links < MOST_LINKS; links++) {
    char *name = strrchr(next, '/');
    *name++ = 0;
    if (!realpath(*next ? next : "/", folder)) return false;
    const int length = strcmp(folder, "/") == 0 ? 0 : (int)strlen(folder);
    if (!join(found->path, folder, length, name)) return false;
    const bool is_number = *name && !name[strspn(name, "0123456789")];
    if (is_number && strcmp(folder, descriptors) == 0) {
      found->descriptor = (int)strtol(name, NULL, 10);
      return true;
    }
    const ssize_t size = readlink(found->path, link, sizeof link - 1);
    if (size < 0) return true;
    link[size] = 0;
    if (!join(next, folder, *link == '/' ? 0 : length, link)) return false;
  }
  errno = ELOOP;
  return false;
}

// One file on its way.
typedef struct pending_file {
  const twite_new_file *file;
  twite_destination to;
  char draft[TWITE_PATH_BYTES]; // The hidden name, in the same folder.
  struct stat old;
  bool exists, is_stream;
} pending_file;

static bool locate(pending_file *f, const twite_new_file *file, uint64_t batch, size_t index) {
  f->file = file;
  if (!twite_find_destination(file->path, &f->to)) return false;
  f->exists = stat(file->path, &f->old) == 0;
  f->is_stream = f->to.descriptor >= 0 || (f->exists && !S_ISREG(f->old.st_mode));
  char name[64];
  (void)snprintf(name, sizeof name, ".twite-partial-%016" PRIx64 "%016zx", batch, index);
  return join(f->draft, f->to.path, (int)(strrchr(f->to.path, '/') - f->to.path), name);
}

static bool write_pieces(int to, const twite_new_file *file) {
  for (const twite_piece *p = file->pieces; p < file->pieces + TW_LENGTH(file->pieces); p++) {
    for (size_t done = 0; done < p->size;) {
      const ssize_t written = write(to, (const char *)p->bytes + done, p->size - done);
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) done += (size_t)written;
    }
  }
  return true;
}

// Leaves errno as the first failure set it.
static bool close_written(int file, bool is_sound) {
  const int cause = errno;
  const bool is_closed = close(file) == 0;
  if (!is_sound) errno = cause;
  return is_sound && is_closed;
}

// The stages. Each is done for all the files before the next begins.
typedef bool stage(const pending_file *f);

static bool write_stream(const pending_file *f) {
  if (!f->is_stream || f->file->is_removed) return true;
  if (f->to.descriptor >= 0) return write_pieces(f->to.descriptor, f->file);
  const int to = open(f->file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
  return to >= 0 && close_written(to, write_pieces(to, f->file));
}

static bool write_draft(const pending_file *f) {
  if (f->is_stream || f->file->is_removed) return true;
  if (f->exists && access(f->to.path, W_OK)) return false; // A rename would not ask.
  const int to = open(f->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      f->exists || f->file->is_private ? 0600 : 0666);
  if (to < 0) return false;
  if (!f->exists) return close_written(to, write_pieces(to, f->file));
  // Only root may give a file away, and some file systems have no permissions.
  const bool keeps_group =
      fchown(to, f->old.st_uid, f->old.st_gid) == 0 || fchown(to, (uid_t)-1, f->old.st_gid) == 0;
  (void)fchmod(to, f->old.st_mode & (keeps_group ? 0777 : 0707));
  // The new content must be on the disk before the old is let go, in case the power fails.
  return close_written(to, write_pieces(to, f->file) && (fsync(to) == 0 || errno == EINVAL));
}

static bool remove_old(const pending_file *f) {
  return !f->file->is_removed || unlink(f->file->path) == 0 || errno == ENOENT;
}

static bool give_name(const pending_file *f) {
  return f->is_stream || f->file->is_removed || rename(f->draft, f->to.path) == 0;
}

static bool remove_draft(const pending_file *f) { return unlink(f->draft) == 0; }

static twite_status for_all(stage *work, const twite_new_file *files, size_t count, uint64_t batch,
                            twite_error *error) {
  pending_file f;
  for (size_t i = 0; i < count; i++)
    if (!(locate(&f, &files[i], batch, i) && work(&f)) && work != remove_draft)
      return tw_fail(error, TWITE_SYSTEM, "cannot %s %s: %s",
                     files[i].is_removed ? "remove" : "write", files[i].path, strerror(errno));
  return TWITE_OK;
}

twite_status twite_save(const twite_new_file *files, size_t count, twite_error *error) {
  const uint64_t batch = tw_fresh_seed();
  TW_TRY(for_all(write_stream, files, count, batch, error)); // A pipe may wait, so Ctrl-C works.
  // A signal is held back until the files have all arrived, or their drafts are gone.
  sigset_t all, previous;
  (void)sigfillset(&all);
  (void)set_signal_mask(SIG_BLOCK, &all, &previous);
  twite_status status = for_all(write_draft, files, count, batch, error);
  if (!status) status = for_all(remove_old, files, count, batch, error);
  if (!status) status = for_all(give_name, files, count, batch, error);
  if (status) (void)for_all(remove_draft, files, count, batch, NULL);
  (void)set_signal_mask(SIG_SETMASK, &previous, NULL);
  return status;
}
