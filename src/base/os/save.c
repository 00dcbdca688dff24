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
typedef struct job {
  const twite_new_file *file;
  twite_destination to;
  char draft[TWITE_PATH_BYTES]; // The hidden name, in the same folder.
  struct stat old;
  bool exists, is_stream;
} job;

static bool start_job(job *j, const twite_new_file *file, uint64_t batch, size_t index) {
  j->file = file;
  if (!twite_find_destination(file->path, &j->to)) return false;
  j->exists = stat(file->path, &j->old) == 0;
  j->is_stream = j->to.descriptor >= 0 || (j->exists && !S_ISREG(j->old.st_mode));
  char name[64];
  (void)snprintf(name, sizeof name, ".twite-partial-%016" PRIx64 "%016zx", batch, index);
  return join(j->draft, j->to.path, (int)(strrchr(j->to.path, '/') - j->to.path), name);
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
static bool finish(int file, bool is_sound) {
  const int cause = errno;
  const bool is_closed = close(file) == 0;
  if (!is_sound) errno = cause;
  return is_sound && is_closed;
}

// The stages. Each is done for all the files before the next begins.
typedef bool stage(const job *j);

static bool write_stream(const job *j) {
  if (!j->is_stream || j->file->is_removed) return true;
  if (j->to.descriptor >= 0) return write_pieces(j->to.descriptor, j->file);
  const int to = open(j->file->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
  return to >= 0 && finish(to, write_pieces(to, j->file));
}

static bool write_draft(const job *j) {
  if (j->is_stream || j->file->is_removed) return true;
  if (j->exists && access(j->to.path, W_OK)) return false; // A rename would not ask.
  const int to = open(j->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      j->exists || j->file->is_private ? 0600 : 0666);
  if (to < 0) return false;
  if (!j->exists) return finish(to, write_pieces(to, j->file));
  // Only root may give a file away, and some file systems have no permissions.
  const bool keeps_group =
      fchown(to, j->old.st_uid, j->old.st_gid) == 0 || fchown(to, (uid_t)-1, j->old.st_gid) == 0;
  (void)fchmod(to, j->old.st_mode & (keeps_group ? 0777 : 0707));
  // The new content must be on the disk before the old is let go, in case the power fails.
  return finish(to, write_pieces(to, j->file) && (fsync(to) == 0 || errno == EINVAL));
}

static bool remove_old(const job *j) {
  return !j->file->is_removed || unlink(j->file->path) == 0 || errno == ENOENT;
}

static bool give_name(const job *j) {
  return j->is_stream || j->file->is_removed || rename(j->draft, j->to.path) == 0;
}

static bool remove_draft(const job *j) { return unlink(j->draft) == 0; }

static twite_status for_all(stage *work, const twite_new_file *files, size_t count, uint64_t batch,
                            twite_error *error) {
  job j;
  for (size_t i = 0; i < count; i++)
    if (!(start_job(&j, &files[i], batch, i) && work(&j)) && work != remove_draft)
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
