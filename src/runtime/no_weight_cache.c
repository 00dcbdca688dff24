// In place of weight_cache.c, for TWITE_FILES=OFF.
#include "runtime/weight_cache.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

twite_status tw_weight_cache_open(tw_weight_cache *cache, const tw_weight_source *source,
                                  twite_error *error) {
  if (source->options->cache_folder) cache->use = TWITE_CACHE_UNWRITABLE;
  return TWITE_OK;
}

void tw_weight_cache_store(tw_weight_cache *cache, const char *folder) {}
