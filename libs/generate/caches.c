#include "caches.h"

#include "../common/failure.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

bool tw_cache_output(const twite_model *model, size_t signature, const char *name, size_t *output) {
  static const struct {
    const char *input, *output;
  } starts[] = {{"past_key_values", "present"}, {"past", "present"}, {"kv_cache", "kv_cache"}};
  for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
    const size_t length = strlen(starts[i].input);
    if (strncmp(name, starts[i].input, length) != 0) continue;
    char wanted[256];
    (void)snprintf(wanted, sizeof wanted, "%s%s", starts[i].output, name + length);
    if (!twite_model_find_output(model, signature, wanted, output, NULL)) return true;
  }
  return false;
}

// The axes that a file may leave open are the batch, then the length, then the size of a head.
static twite_status describe(const tw_caches *caches, const twite_tensor *declared, tw_cache *cache,
                             twite_error *error) {
  cache->kind = strncmp(cache->name, "past", 4) == 0 ? TW_CACHE_STATE : TW_CACHE_FIXED;
  size_t open = 0;
  for (size_t axis = 0; axis < twite_tensor_rank(declared); axis++) {
    cache->dims[axis] = twite_tensor_dims(declared)[axis];
    if (!axis || !twite_tensor_dim_is_free(declared, axis)) continue;
    if (open++) {
      if (open > 2 || !caches->head_size)
        return FAIL(TWITE_UNSUPPORTED,
                    "neither the model nor its settings give the shape of \"%.200s\"", cache->name);
      cache->dims[axis] = (int64_t)caches->head_size;
      continue;
    }
    cache->kind = strstr(cache->name, ".encoder.") ? TW_CACHE_CROSS
                  : caches->shares_buffers         ? TW_CACHE_FIXED
                                                   : TW_CACHE_GROWING;
    cache->dims[axis] = cache->kind == TW_CACHE_FIXED ? (int64_t)caches->context : 0;
  }
  return TWITE_OK;
}

// Zeros that take memory only where they are written. Each head fills a run of its own from the
// start, so huge pages would make the whole context resident at the first token.
static twite_status map_buffer(const twite_tensor *declared, tw_cache *cache, twite_error *error) {
  double bytes = (double)twite_tensor_bytes(declared);
  for (size_t axis = 0; bytes > 0 && axis < twite_tensor_rank(declared); axis++)
    bytes = bytes / (double)twite_tensor_dims(declared)[axis] * (double)cache->dims[axis];
  if (bytes == 0) return FAIL(TWITE_INVALID, "the cache \"%.200s\" is empty", cache->name);
  void *buffer = MAP_FAILED;
  if (bytes < (double)(SIZE_MAX / 2))
    buffer = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (buffer == MAP_FAILED)
    return FAIL(TWITE_NO_MEMORY,
                "no memory for the %.0f bytes of \"%.200s\": ask for a shorter context", bytes,
                cache->name);
  cache->buffer = buffer;
  cache->bytes = (size_t)bytes;
#ifdef MADV_NOHUGEPAGE
  (void)madvise(buffer, cache->bytes, MADV_NOHUGEPAGE);
#endif
  return TWITE_OK;
}

static twite_status find_or_add(tw_caches *caches, const twite_tensor *declared, tw_cache wanted,
                                const tw_cache **found, twite_error *error) {
  for (*found = caches->items; *found != caches->items + caches->count; ++*found)
    if (strcmp((*found)->name, wanted.name) == 0) return TWITE_OK;
  TRY(describe(caches, declared, &wanted, error));
  tw_cache *items = realloc(caches->items, (caches->count + 1) * sizeof *items);
  if (!items) return NO_MEMORY();
  caches->items = items;
  if (wanted.kind == TW_CACHE_FIXED) TRY(map_buffer(declared, &wanted, error));
  items[caches->count] = wanted;
  *found = &items[caches->count++];
  return TWITE_OK;
}

twite_status tw_caches_attach(tw_caches *caches, twite_session *session,
                              const twite_tensor *declared, size_t input, size_t output,
                              twite_error *error) {
  const tw_cache wanted = {.name = twite_tensor_name(declared), .input = input, .output = output};
  const size_t rank = twite_tensor_rank(declared);
  const tw_cache *cache;
  TRY(find_or_add(caches, declared, wanted, &cache, error));
  if (cache->kind == TW_CACHE_FIXED) {
    TRY(twite_session_bind_input(session, input, cache->dims, rank, cache->buffer, cache->bytes,
                                 error));
    return twite_session_bind_output(session, output, cache->buffer, cache->bytes, error);
  }
  TRY(twite_session_resize_input(session, input, cache->dims, rank, error));
  return cache->kind == TW_CACHE_GROWING ? twite_session_link(session, output, input, error)
                                         : TWITE_OK;
}

twite_status tw_caches_advance(const tw_caches *caches, twite_session *session, bool was_first_run,
                               twite_error *error) {
  for (size_t i = 0; i < caches->count; i++) {
    const tw_cache *cache = &caches->items[i];
    if (cache->kind == TW_CACHE_STATE || (cache->kind == TW_CACHE_CROSS && was_first_run))
      TRY(twite_session_feed_back(session, cache->output, cache->input, error));
  }
  return TWITE_OK;
}

void tw_caches_free(tw_caches *caches) {
  for (size_t i = 0; i < caches->count; i++)
    if (caches->items[i].buffer) (void)munmap(caches->items[i].buffer, caches->items[i].bytes);
  free(caches->items);
}
