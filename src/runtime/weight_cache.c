// KEY.weights holds the packed blocks, a note on each, and a footer. The key covers all that
// decides the packing except the model's content, so a model that changes replaces its own file.
//
// The footer has a checksum of that content. Working it out takes about as long as packing, so
// KEY.stamp remembers the identity that the model's files had when it last matched. While they keep
// it, the model's weights are not read at all.
#include "runtime/weight_cache.h"

#include "base/checksum.h"
#include "base/os/system.h"

#include <string.h>

typedef struct footer {
  tw_digest seed, content;
  uint64_t block_count;
} footer;

static void hash_texts(tw_hash *hash, const char *const *texts, size_t count) {
  tw_hash_number(hash, count);
  for (size_t i = 0; i < count; i++) tw_hash_text(hash, texts[i]);
}

// Every option that can change a graph, a kernel or what is copied from the file belongs here.
static void hash_options(tw_hash *hash, const twite_model_options *options) {
  const uint64_t numbers[] = {
      options->reference,   options->keep_graph,    options->resizable,
      options->keep_mapped, options->any_rank,      options->quantize_activations,
      options->keep_tables, options->keep_metadata, options->precision == TWITE_F16};
  tw_hash_add(hash, numbers, sizeof numbers);
  hash_texts(hash, options->kept_tensors, options->kept_tensor_count);
  hash_texts(hash, options->overridden, options->overridden_count);
  hash_texts(hash, &options->last_row_of, options->last_row_of != NULL);
}

static void hash_cpu(tw_hash *hash, const tw_cpu *cpu) {
  tw_cpu figures;
  memcpy(&figures, cpu, sizeof figures);
  figures.isa = NULL;
  tw_hash_add(hash, &figures, sizeof figures);
  tw_hash_text(hash, cpu->isa->name);
}

// This only keeps models from taking one another's file. A model without a path goes by samples.
static void hash_name(tw_hash *hash, const tw_weight_source *source) {
  enum { SAMPLES = 32, SAMPLE_BYTES = 64 };
  const tw_mapping *file = source->file;
  twite_destination found;
  tw_hash_number(hash, file == &source->origin->memory);
  tw_hash_number(hash, (uintptr_t)file->bytes % sizeof(uint64_t));
  if (source->origin->path && twite_find_destination(source->origin->path, &found)) {
    tw_hash_text(hash, found.path);
    return;
  }
  tw_hash_number(hash, file->size);
  for (size_t i = 0; i < SAMPLES; i++) {
    const size_t at = file->size / SAMPLES * i;
    tw_hash_add(hash, file->bytes + at, tw_min(SAMPLE_BYTES, file->size - at));
  }
}

static tw_digest key_of(const tw_weight_source *source) {
  tw_hash hash = tw_hash_begin();
  tw_hash_text(&hash, tw_build_id);
  hash_cpu(&hash, source->cpu);
  hash_options(&hash, source->options);
  hash_name(&hash, source);
  return tw_hash_end(&hash);
}

static const tw_mapping *file_at(const tw_weight_source *source, size_t index) {
  return index ? &source->module->files[index - 1].mapping : source->file;
}

static tw_digest content_of(const tw_weight_source *source, const tw_digest *seed) {
  enum { PIECE = 2 << 20 };
  tw_checksum sum;
  tw_checksum_begin(&sum, seed);
  for (size_t i = 0; i <= source->module->file_count; i++) {
    const tw_mapping *file = file_at(source, i);
    const bool is_mapped = file != &source->origin->memory;
    tw_hash_number(&sum.hash, file->size);
    for (size_t done = 0; done < file->size; done += PIECE) {
      const size_t size = tw_min(PIECE, file->size - done);
      if (is_mapped) tw_mapping_fetch(file, file->bytes + done, size);
      tw_checksum_add(&sum, file->bytes + done, size);
      if (is_mapped) tw_mapping_drop(file, file->bytes + done, size);
    }
  }
  return tw_hash_end(&sum.hash);
}

// False if a file has no identity that can be relied on.
static bool stamp_of(const tw_weight_source *source, bool flushes, tw_digest *stamp) {
  const tw_origin *origin = source->origin;
  tw_hash hash = tw_hash_begin();
  tw_hash_number(&hash, origin->offset);
  tw_hash_number(&hash, source->file->size);
  for (size_t i = 0; i <= source->module->file_count; i++) {
    const tw_stamp mapped = file_at(source, i)->stamp;
    const char *name = i ? source->module->files[i - 1].name : NULL;
    tw_identity identity;
    if (origin->path ? !tw_identify_path(origin->path, name, mapped, flushes, &identity)
                     : !origin->descriptor ||
                           !tw_identify_descriptor(*origin->descriptor, mapped, flushes, &identity))
      return false;
    tw_hash_add(&hash, &identity, sizeof identity);
  }
  *stamp = tw_hash_end(&hash);
  return true;
}

static bool has_known_stamp(const tw_weight_cache *cache, const tw_weight_source *source) {
  tw_digest wanted[] = {cache->content, {{0}}};
  tw_cache_file file;
  if (!stamp_of(source, false, &wanted[1]) ||
      tw_cache_name(&file, source->options->cache_folder, cache->key, "stamp", NULL))
    return false;
  tw_mapping mapping;
  const twite_piece found = tw_cache_load(&file, &mapping);
  const bool is_known = found.size == sizeof wanted && memcmp(found.bytes, wanted, found.size) == 0;
  tw_unmap(&mapping);
  return is_known;
}

// The stamp is taken first, so that a write during the reading makes it stale and not wrong.
static tw_digest read_content(tw_weight_cache *cache, const tw_weight_source *source) {
  cache->has_stamp = stamp_of(source, true, &cache->stamp);
  return content_of(source, &cache->seed);
}

// Leaves the cache with a seed and the model's checksum if the file is sound, matching or not.
static bool load(tw_weight_cache *cache, const tw_cache_file *file,
                 const tw_weight_source *source) {
  const twite_piece all = tw_cache_load(file, &cache->mapping);
  footer end;
  if (all.size < sizeof end) return false;
  const size_t before_end = all.size - sizeof end;
  memcpy(&end, (const char *)all.bytes + before_end, sizeof end);
  if (before_end % TW_ALIGNMENT || end.block_count > before_end / sizeof(tw_block_note))
    return false;
  cache->seed = end.seed;
  cache->content = end.content;
  if (!has_known_stamp(cache, source)) cache->content = read_content(cache, source);
  if (memcmp(&cache->content, &end.content, sizeof end.content) != 0) return false;
  const size_t count = (size_t)end.block_count;
  const size_t blocks = before_end - tw_round_up(count * sizeof(tw_block_note), TW_ALIGNMENT);
  cache->log.rest = (twite_piece){all.bytes, blocks};
  cache->log.stored = (const tw_block_note *)((const char *)all.bytes + blocks);
  cache->log.stored_count = count;
  return true;
}

// What the program's own code or a device decides cannot be part of a key.
static bool can_be_cached(const twite_model_options *options) {
  return options->cache_folder && !options->describe_only && !options->delegation &&
         !options->operator_count && !options->external_data;
}

twite_status tw_weight_cache_open(tw_weight_cache *cache, const tw_weight_source *source,
                                  twite_error *error) {
  if (!can_be_cached(source->options)) return TWITE_OK;
  tw_cache_file file;
  cache->key = key_of(source);
  cache->log.region.heap = source->module->region.heap;
  TW_TRY(tw_cache_name(&file, source->options->cache_folder, cache->key, "weights", error));
  if (load(cache, &file, source)) return TWITE_OK;
  tw_unmap(&cache->mapping);
  cache->log.records = true;
  if (memcmp(&cache->seed, &(tw_digest){{0}}, sizeof cache->seed) != 0) return TWITE_OK;
  memcpy(&cache->seed, &(uint64_t){tw_fresh_seed()}, sizeof(uint64_t));
  cache->content = read_content(cache, source);
  return TWITE_OK;
}

static bool store(const tw_weight_cache *cache, const char *folder, const char *suffix,
                  const twite_piece *pieces, size_t count) {
  tw_cache_file file;
  return !tw_cache_name(&file, folder, cache->key, suffix, NULL) &&
         !tw_cache_store(&file, pieces, count, cache->log.region.heap, NULL);
}

static bool store_weights(tw_weight_cache *cache, const char *folder) {
  tw_packed_log *log = &cache->log;
  twite_piece *pieces = TW_NEW(&log->region, twite_piece, log->count + 2);
  tw_block_note *notes = TW_NEW(&log->region, tw_block_note, log->count);
  if (log->region.exhausted) return false;
  for (size_t i = 0; i < log->count; i++) {
    notes[i] = log->blocks[i].note;
    pieces[i] = (twite_piece){log->blocks[i].bytes, (size_t)notes[i].size};
  }
  const footer end = {cache->seed, cache->content, log->count};
  pieces[log->count] = (twite_piece){notes, log->count * sizeof *notes};
  pieces[log->count + 1] = (twite_piece){&end, sizeof end};
  return store(cache, folder, "weights", pieces, log->count + 2);
}

void tw_weight_cache_store(tw_weight_cache *cache, const char *folder) {
  if (cache->log.records)
    cache->use = store_weights(cache, folder) ? TWITE_CACHE_WRITTEN : TWITE_CACHE_UNWRITABLE;
  else if (cache->log.stored && !cache->log.has_strayed)
    cache->use = TWITE_CACHE_READ;
  const tw_digest known[] = {cache->content, cache->stamp};
  if (cache->has_stamp && cache->use != TWITE_CACHE_UNWRITABLE)
    (void)store(cache, folder, "stamp", &(twite_piece){known, sizeof known}, 1);
}
