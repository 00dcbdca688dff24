#include "store.h"

#include "../common/failure.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <twite/package.h>
#include <zip.h>

// Weights hardly compress, so a zip that claims far more than its own size is not a package.
enum { FREE_BYTES = 64 << 20, MAX_RATIO = 100 };

bool twite_is_package(const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0) return false;
  if (!S_ISREG(facts.st_mode)) return S_ISDIR(facts.st_mode);
  char start[4];
  FILE *file = fopen(path, "rbe");
  if (!file) return false;
  const bool is_zip = fread(start, sizeof start, 1, file) && memcmp(start, "PK\3\4", 4) == 0;
  fclose(file);
  return is_zip;
}

static twite_status find_top_folder(tw_store *store, twite_error *error) {
  const char *top = NULL;
  size_t shortest = SIZE_MAX, found = 0;
  for (zip_int64_t i = 0; i < zip_get_num_entries(store->zip, 0); i++) {
    const char *name = zip_get_name(store->zip, (zip_uint64_t)i, 0);
    if (!name || strlen(name) < strlen(TW_MANIFEST) || strstr(name, "__MACOSX/")) continue;
    const size_t length = strlen(name) - strlen(TW_MANIFEST);
    if (strcmp(name + length, TW_MANIFEST) != 0 || (length && name[length - 1] != '/')) continue;
    found++;
    if (length >= shortest) continue;
    top = name;
    shortest = length;
  }
  if (!top) return FAIL(TWITE_INVALID, "this zip is not an nnpackage: it has no " TW_MANIFEST);
  if (found > 1 && shortest) return FAIL(TWITE_INVALID, "this zip holds %zu packages", found);
  store->root = strndup(top, shortest);
  return store->root ? TWITE_OK : NO_MEMORY();
}

twite_status tw_store_open(tw_store *store, const char *path, twite_error *error) {
  struct stat facts;
  if (stat(path, &facts) != 0) return FAIL(TWITE_SYSTEM, "%s", strerror(errno));
  if (S_ISDIR(facts.st_mode)) {
    store->budget = FREE_BYTES;
    store->root = realpath(path, NULL);
    return store->root ? TWITE_OK : FAIL(TWITE_SYSTEM, "%s", strerror(errno));
  }
  store->budget = FREE_BYTES + MAX_RATIO * (uint64_t)facts.st_size;
  store->zip = S_ISREG(facts.st_mode) ? zip_open(path, ZIP_RDONLY, NULL) : NULL;
  if (!store->zip) return FAIL(TWITE_INVALID, "this is neither a folder nor a sound zip");
  return find_top_folder(store, error);
}

void tw_store_close(tw_store *store) {
  if (store->zip) zip_discard(store->zip);
  free(store->root);
}

static twite_status leaves(const char *name, twite_error *error) {
  return FAIL(TWITE_INVALID, "\"%.200s\" leaves the package", name);
}

// The root and the name joined, without empty and "." parts.
static twite_status join(const tw_store *store, const char *name, char path[PATH_MAX],
                         twite_error *error) {
  if (name[0] == '/') return leaves(name, error);
  if (strlen(store->root) + strlen(name) + 2 > PATH_MAX)
    return FAIL(TWITE_INVALID, "\"%.200s\" is too long a name", name);
  char *end = stpcpy(path, store->root);
  for (const char *part = name; *part; part += *part == '/') {
    const size_t length = strcspn(part, "/");
    if (length == 2 && strncmp(part, "..", 2) == 0) return leaves(name, error);
    if (length > 1 || (length == 1 && *part != '.')) {
      if (end > path && end[-1] != '/') *end++ = '/';
      end = mempcpy(end, part, length);
    }
    part += length;
  }
  *end = '\0';
  return TWITE_OK;
}

// The real path of a folder's file, once links have been followed.
static twite_status locate(const tw_store *store, const char *name, char real[PATH_MAX],
                           uint64_t *size, twite_error *error) {
  char path[PATH_MAX];
  struct stat facts;
  TRY(join(store, name, path, error));
  if (!realpath(path, real) || stat(real, &facts) != 0)
    return FAIL(TWITE_SYSTEM, "the package's \"%.200s\": %s", name, strerror(errno));
  const size_t length = strcmp(store->root, "/") == 0 ? 0 : strlen(store->root);
  if (strncmp(real, store->root, length) != 0 || real[length] != '/') return leaves(name, error);
  if (!S_ISREG(facts.st_mode)) return FAIL(TWITE_INVALID, "\"%.200s\" is not a file", name);
  *size = (uint64_t)facts.st_size;
  return TWITE_OK;
}

static bool read_whole(const tw_store *store, const char *path, char *bytes, size_t size) {
  if (!store->zip) {
    FILE *file = fopen(path, "rbe");
    const bool whole = file && fread(bytes, 1, size, file) == size;
    if (file) fclose(file);
    return whole;
  }
  zip_file_t *file = zip_fopen(store->zip, path, 0);
  // Only a read past the end makes libzip verify the checksum.
  const bool whole = file && zip_fread(file, bytes, size) == (zip_int64_t)size &&
                     zip_fread(file, bytes + size, 1) == 0;
  if (file) zip_fclose(file);
  return whole;
}

bool tw_content_allocate(tw_content *content, const twite_allocator *allocator, size_t size) {
  enum { ALIGNMENT = 64 };
  content->bytes = allocator->allocate(allocator->context, size + 1, ALIGNMENT);
  content->size = content->bytes ? size : 0;
  return content->bytes;
}

void tw_content_free(tw_content *content, const twite_allocator *allocator) {
  if (content->bytes) allocator->release(allocator->context, content->bytes, content->size + 1);
  *content = (tw_content){0};
}

twite_status tw_store_read(tw_store *store, const char *name, uint64_t limit, tw_content *content,
                           twite_error *error) {
  char path[PATH_MAX];
  zip_stat_t facts = {0};
  TRY(store->zip ? join(store, name, path, error) : locate(store, name, path, &facts.size, error));
  if (store->zip && zip_stat(store->zip, path, 0, &facts) != 0)
    return FAIL(TWITE_INVALID, "the package has no \"%.200s\"", name);
  if (limit > store->budget) limit = store->budget;
  if (facts.size > limit)
    return FAIL(TWITE_LIMIT, "\"%.200s\" has %" PRIu64 " bytes, over the limit of %" PRIu64, name,
                facts.size, limit);
  store->budget -= facts.size;
  const size_t size = (size_t)facts.size;
  TRY(blame_file(name, twite_check_memory(size, error), error));
  if (!tw_content_allocate(content, &store->allocator, size))
    return FAIL(TWITE_NO_MEMORY, "no memory to unpack \"%.200s\"", name);
  if (read_whole(store, path, content->bytes, size)) return TWITE_OK;
  return FAIL(TWITE_INVALID, "\"%.200s\" is damaged, encrypted or unreadable", name);
}

twite_status tw_store_open_model(tw_store *store, const char *name,
                                 const twite_model_options *options, twite_model **model,
                                 tw_content *content, twite_error *error) {
  if (store->zip) {
    TRY(tw_store_read(store, name, PTRDIFF_MAX - 1, content, error));
    return blame_file(
        name, twite_model_open_memory(content->bytes, content->size, options, model, error), error);
  }
  char path[PATH_MAX];
  uint64_t size;
  TRY(locate(store, name, path, &size, error));
  return twite_model_open(path, options, model, error);
}
