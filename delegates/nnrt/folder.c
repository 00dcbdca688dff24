// The packed form is, for each file, its name with a zero after it, its size in 8 bytes, and its
// content. A subfolder is a name that ends with a slash.
#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static twite_status file_failure(const char *path, twite_error *error) {
  return delegate_fail(error, TWITE_SYSTEM, "%.1500s: %s", path, strerror(errno));
}

static bool join(char path[PATH_MAX], const char *first, const char *second, const char *third) {
  errno = ENAMETOOLONG;
  return (size_t)snprintf(path, PATH_MAX, "%s%s%s", first, second, third) < PATH_MAX;
}

twite_status nnrt_folder_create(const twite_setup *setup, char **folder, twite_error *error) {
  const char *usual = getenv("TMPDIR");
  const char *parent = twite_option(setup, "scratch", usual && *usual ? usual : "/tmp");
  char path[PATH_MAX];
  if (!join(path, parent, "/", "twite-nnrt-XXXXXX") || !mkdtemp(path))
    return file_failure(parent, error);
  *folder = strdup(path);
  return *folder ? TWITE_OK : delegate_no_memory(error);
}

static bool write_file(const char *path, const void *bytes, size_t size) {
  FILE *file = fopen(path, "wbxe");
  if (!file) return false;
  const bool is_whole = fwrite(bytes, 1, size, file) == size;
  return fclose(file) == 0 && is_whole;
}

twite_status nnrt_folder_unpack(const char *folder, const twite_cache *cache, twite_error *error) {
  for (const char *next = cache->bytes, *const end = next + cache->size; next < end;) {
    const char *name = next, *zero = memchr(name, 0, (size_t)(end - name));
    uint64_t size = UINT64_MAX;
    if (zero && (size_t)(end - zero) > sizeof size) {
      memcpy(&size, zero + 1, sizeof size);
      next = zero + 1 + sizeof size;
    }
    if (size > (size_t)(end - next) || !*name || strstr(name, ".."))
      return delegate_fail(error, TWITE_INVALID, "the cached files are damaged");
    char path[PATH_MAX];
    if (!join(path, folder, "/", name) ||
        !(name[strlen(name) - 1] == '/' ? mkdir(path, 0700) == 0
                                        : write_file(path, next, (size_t)size)))
      return file_failure(path, error);
    next += size;
  }
  return TWITE_OK;
}

static bool copy_file(const char *path, uint64_t size, FILE *to) {
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  char block[16384];
  for (size_t got; !feof(file) && !ferror(file); size -= fwrite(block, 1, got, to))
    got = fread(block, 1, sizeof block, file);
  return fclose(file) == 0 && size == 0;
}

// `folder` ends with a slash, and its first `root` characters are left out of the names.
static bool pack(const char *folder, size_t root, FILE *to) {
  DIR *listing = opendir(folder);
  bool is_sound = listing;
  for (const struct dirent *entry; is_sound && (entry = readdir(listing));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0) continue;
    char path[PATH_MAX];
    struct stat facts = {0};
    is_sound = join(path, folder, entry->d_name, "") && lstat(path, &facts) == 0;
    const bool is_folder = S_ISDIR(facts.st_mode);
    const uint64_t size = is_folder ? 0 : (uint64_t)facts.st_size;
    is_sound = is_sound && join(path, folder, entry->d_name, is_folder ? "/" : "") &&
               fwrite(path + root, strlen(path + root) + 1, 1, to) &&
               fwrite(&size, sizeof size, 1, to) &&
               (is_folder ? pack(path, root, to) : copy_file(path, size, to));
  }
  if (listing) closedir(listing);
  return is_sound;
}

twite_status nnrt_folder_pack(const char *folder, const twite_cache *cache, twite_error *error) {
  char *bytes = NULL, path[PATH_MAX];
  size_t size = 0;
  FILE *stream = open_memstream(&bytes, &size);
  if (!stream) return delegate_no_memory(error);
  const bool is_packed = join(path, folder, "/", "") && pack(path, strlen(path), stream);
  const twite_status status =
      fclose(stream) == 0 && is_packed ? TWITE_OK : file_failure(folder, error);
  if (!status && size) cache->store(cache, bytes, size);
  free(bytes);
  return status;
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  (void)remove(path);
  return 0;
}

void nnrt_folder_remove(char *folder) {
  if (folder) nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
  free(folder);
}
