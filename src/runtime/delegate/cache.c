// Compiled programs on disk. A file's name is its key, and it holds a checksum of the key and the
// bytes, then the bytes.
#include "runtime/delegate/host.h"

#include <twite/save.h>

#include <limits.h>
#include <stdio.h>

typedef struct entry {
  twite_cache shown; // First, so that `store` can find the rest.
  const tw_host *host;
  tw_digest key;
  char path[PATH_MAX];
} entry;

static tw_digest key_of(const tw_host *host, const twite_partition *view) {
  tw_hash hash = tw_hash_begin();
  const char *const facts[] = {TWITE_VERSION, host->delegate.name, host->device.name,
                               host->device.kind, host->device.driver};
  for (size_t i = 0; i < TW_LENGTH(facts); i++) tw_hash_text(&hash, facts[i]);
  for (size_t i = 0; i < host->setup.option_count; i++) tw_hash_text(&hash, host->setup.options[i]);
  tw_hash_text(&hash, "");
  tw_hash_partition(&hash, view, true);
  return tw_hash_end(&hash);
}

static tw_digest checksum(const entry *file, const void *bytes, size_t size) {
  tw_hash hash = tw_hash_begin();
  tw_hash_add(&hash, &file->key, sizeof file->key);
  tw_hash_add(&hash, bytes, size);
  return tw_hash_end(&hash);
}

static void store(const twite_cache *cache, const void *bytes, size_t size) {
  const entry *file = (const entry *)cache;
  const tw_digest sum = checksum(file, bytes, size);
  const twite_new_file whole = {
      file->path, {{sum.bytes, sizeof sum}, {bytes, size}}, .is_private = true};
  twite_error cause;
  twite_make_folders(file->path);
  if (twite_save(&whole, 1, &cause))
    tw_host_log(file->host, TWITE_LOG_WARNING, "the cache file cannot be written: %s",
                cause.message);
}

static void load(entry *file, tw_mapping *mapping) {
  if (tw_map_file(file->path, mapping, NULL)) return;
  if (mapping->size >= sizeof(tw_digest)) {
    const twite_cache found = {mapping->bytes + sizeof(tw_digest),
                               mapping->size - sizeof(tw_digest), store};
    const tw_digest sum = checksum(file, found.bytes, found.size);
    if (memcmp(&sum, mapping->bytes, sizeof sum) == 0) file->shown = found;
  }
  if (!file->shown.bytes)
    tw_host_log(file->host, TWITE_LOG_WARNING, "the cache file %s is damaged, and is made again",
                file->path);
}

static twite_status name_file(entry *file, const twite_partition *view, twite_error *cause) {
  file->key = key_of(file->host, view);
  char digits[2 * sizeof file->key + 1];
  for (size_t i = 0; i < sizeof file->key; i++)
    (void)snprintf(digits + 2 * i, 3, "%02x", file->key.bytes[i]);
  const int length = snprintf(file->path, sizeof file->path, "%s/%s.program",
                              file->host->asked.cache_folder, digits);
  if (length > 0 && length < (int)sizeof file->path) return TWITE_OK;
  return tw_fail(cause, TWITE_INVALID, "the cache folder's name is too long");
}

static twite_status compile(const entry *file, const twite_partition *view, tw_program *program,
                            twite_error *cause) {
  const tw_host *host = file->host;
  program->from_cache = file->shown.bytes;
  return tw_error_answer(host->delegate.compile(host->context, view, &file->shown, &program->handle,
                                                tw_error_ask(cause)),
                         cause, NULL);
}

twite_status tw_compile(const tw_host *host, const twite_partition *view, tw_program *program,
                        twite_error *cause) {
  entry file = {.host = host};
  tw_mapping mapping = {0};
  if (host->asked.cache_folder) {
    TW_TRY(name_file(&file, view, cause));
    file.shown.store = store;
    load(&file, &mapping);
  }
  twite_status status = compile(&file, view, program, cause);
  tw_unmap(&mapping);
  if (status && file.shown.bytes) {
    tw_host_log(host, TWITE_LOG_WARNING, "the cache file %s is stale, and is made again: %s",
                file.path, cause->message);
    file.shown = (twite_cache){.store = store};
    status = compile(&file, view, program, cause);
  }
  return status;
}
