#include "formats/metadata.h"

#include <string.h>

void tw_add_metadata(const tw_source *source, tw_module *module, twite_metadata entry) {
  tw_region *region = &module->region;
  tw_metadata *metadata = &module->metadata;
  twite_metadata *entries =
      tw_region_grow(region, metadata->entries, metadata->entry_count, sizeof *entries);
  if (!entries) return;
  entry.key = tw_region_text(region, entry.key, entry.key_bytes);
  entry.value = tw_keeps_metadata(source, entry.value_bytes)
                    ? tw_region_text(region, entry.value, entry.value_bytes)
                    : NULL;
  metadata->entries = entries;
  entries[metadata->entry_count++] = entry;
}

void tw_add_metadata_field(const tw_source *source, tw_module *module, const char *key,
                           const void *value, size_t bytes) {
  const twite_metadata entry = {
      .key = key, .key_bytes = strlen(key), .value = value, .value_bytes = bytes};
  if (bytes) tw_add_metadata(source, module, entry);
}
