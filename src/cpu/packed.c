#include "cpu/packed.h"

#include <string.h>

typedef struct tw_packed_entry {
  struct tw_packed_entry *next;
  const void *identity, *packed;
  const tw_tensor *constant;
  size_t key_size;
  unsigned char key[];
} entry;

// Tensors of different graphs can be views of the same bytes of the file. Memory that a tensor owns
// is freed once it is packed, so that address may come again.
static const void *identity_of(const tw_tensor *constant) {
  return constant->owned.bytes ? (const void *)constant : constant->data;
}

static entry **bucket_of(const tw_packed_table *table, const void *identity) {
  return &table->buckets[((uint64_t)(uintptr_t)identity * 0x9E3779B97F4A7C15 >> 32) &
                         (table->bucket_count - 1)];
}

static void insert(const tw_packed_table *table, entry *added) {
  entry **bucket = bucket_of(table, added->identity);
  added->next = *bucket;
  *bucket = added;
}

static bool grow(tw_packed_table *table) {
  entry **old = table->buckets,
        **buckets = TW_NEW(&table->region, entry *, tw_max(4 * table->bucket_count, 64));
  if (!buckets) return false;
  const size_t old_count = table->bucket_count;
  table->buckets = buckets;
  table->bucket_count = tw_max(4 * old_count, 64);
  for (size_t i = 0; i < old_count; i++)
    for (entry *moved = old[i], *next; moved; moved = next) {
      next = moved->next;
      insert(table, moved);
    }
  return true;
}

static bool is_alike(const tw_tensor *a, const tw_tensor *b) {
  return a == b || (a->type == b->type && a->stored == b->stored &&
                    tw_shape_equal(&a->shape, &b->shape) && tw_quant_equal(&a->quant, &b->quant));
}

const void **tw_packed_constant(const tw_preparation *context, const tw_tensor *constant,
                                const void *key, size_t key_size) {
  enum { LONGEST_SEARCH = 16 }; // A file can give the same bytes any number of scales.
  tw_packed_table *table = context->packed;
  const void *identity = identity_of(constant);
  if (table->log) table->log->place++;
  if (table->count == table->bucket_count && !grow(table)) return NULL;
  entry *found = *bucket_of(table, identity);
  for (size_t i = 0; found && i < LONGEST_SEARCH; i++, found = found->next)
    if (found->identity == identity && found->key_size == key_size &&
        memcmp(found->key, key, key_size) == 0 && is_alike(found->constant, constant))
      return &found->packed;
  entry *added = tw_region_array(&table->region, 1, sizeof *added + key_size);
  if (!added) return NULL;
  *added = (entry){.identity = identity, .constant = constant, .key_size = key_size};
  memcpy(added->key, key, key_size);
  insert(table, added);
  table->count++;
  return &added->packed;
}

static const void *replay(tw_packed_log *log, size_t size) {
  const size_t padded = tw_round_up(size, TW_ALIGNMENT), index = log->count++;
  log->has_strayed |= index >= log->stored_count || log->stored[index].place != log->place ||
                      log->stored[index].size != size || padded > log->rest.size;
  if (log->has_strayed) return NULL;
  const char *bytes = log->rest.bytes;
  log->rest = (twite_piece){bytes + padded, log->rest.size - padded};
  return bytes;
}

void *tw_log_block(tw_packed_log *log, tw_region *region, size_t size, bool *is_filled) {
  const void *stored = log && log->stored ? replay(log, size) : NULL;
  *is_filled = stored;
  if (stored) return (void *)stored;
  void *bytes = tw_region_block(region, size);
  if (!bytes || !log || !log->records) return bytes;
  tw_logged_block *blocks = tw_region_grow(&log->region, log->blocks, log->count, sizeof *blocks);
  if (!blocks) return NULL;
  log->blocks = blocks;
  blocks[log->count++] = (tw_logged_block){bytes, {.place = log->place, .size = size}};
  return bytes;
}

void *tw_packed_block(const tw_preparation *context, size_t size, bool *is_filled) {
  return tw_log_block(context->packed->log, context->region, size, is_filled);
}
