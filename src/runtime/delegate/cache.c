// Compiled programs on disk.
#include "runtime/cache_file.h"
#include "runtime/delegate/host.h"

typedef struct entry {
  twite_cache shown; // First, so that `store` can find the rest.
  const tw_host *host;
  tw_cache_file stored;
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

static void store(const twite_cache *cache, const void *bytes, size_t size) {
  const entry *file = (const entry *)cache;
  twite_error cause;
  if (tw_cache_store(&file->stored, &(twite_piece){bytes, size}, 1, file->host->heap, &cause))
    tw_host_log(file->host, TWITE_LOG_WARNING, "the cache file cannot be written: %s",
                cause.message);
}

static void load(entry *file, tw_mapping *mapping) {
  const twite_piece found = tw_cache_load(&file->stored, mapping);
  file->shown = (twite_cache){found.bytes, found.size, store};
  if (!found.bytes && tw_exists(file->stored.path))
    tw_host_log(file->host, TWITE_LOG_WARNING, "the cache file %s is damaged, and is made again",
                file->stored.path);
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
    TW_TRY(tw_cache_name(&file.stored, host->asked.cache_folder, key_of(host, view), "program",
                         cause));
    load(&file, &mapping);
  }
  twite_status status = compile(&file, view, program, cause);
  tw_unmap(&mapping);
  if (status && file.shown.bytes) {
    tw_host_log(host, TWITE_LOG_WARNING, "the cache file %s is stale, and is made again: %s",
                file.stored.path, cause->message);
    file.shown = (twite_cache){.store = store};
    status = compile(&file, view, program, cause);
  }
  return status;
}
