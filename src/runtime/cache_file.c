#include "runtime/cache_file.h"

#include "base/checksum.h"

#include <stdio.h>
#include <string.h>

// A file that is written a huge page at a time can be kept in such pages, and is then mapped twenty
// times as fast.
enum { WRITTEN_AT_ONCE = 2 << 20 };

twite_status tw_cache_name(tw_cache_file *file, const char *folder, tw_digest key,
                           const char *suffix, twite_error *error) {
  file->key = key;
  char digits[2 * sizeof key + 1] = {0};
  for (size_t i = 0; i < 2 * sizeof key; i++)
    digits[i] = "0123456789abcdef"[key.bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
  if (!*folder) return tw_fail(error, TWITE_INVALID, "the cache folder's name is empty");
  const int length = snprintf(file->path, sizeof file->path, "%s/%s.%s", folder, digits, suffix);
  if (length > 0 && length < (int)sizeof file->path) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the cache folder's name is too long");
}

twite_piece tw_cache_load(const tw_cache_file *file, tw_mapping *mapping) {
  if (tw_map_file(file->path, mapping, NULL) || mapping->size < sizeof(tw_digest))
    return (twite_piece){0};
  const twite_piece content = {mapping->bytes, mapping->size - sizeof(tw_digest)};
  tw_mapping_fetch(mapping, content.bytes, content.size);
  tw_checksum sum;
  tw_checksum_begin(&sum, &file->key);
  tw_checksum_add(&sum, content.bytes, content.size);
  const tw_digest digest = tw_hash_end(&sum.hash);
  const bool is_sound = memcmp(&digest, mapping->bytes + content.size, sizeof digest) == 0;
  return is_sound ? content : (twite_piece){0};
}

typedef struct writing {
  const twite_piece *piece, *end;
  size_t done; // Of that piece.
  tw_buffer room;
  tw_checksum sum;
  tw_digest digest;
  bool has_ended;
} writing;

static size_t padded_size(const twite_piece *piece, const twite_piece *end) {
  return piece + 1 < end ? tw_round_up(piece->size, TW_ALIGNMENT) : piece->size;
}

static size_t fill_room(writing *w) {
  size_t filled = 0;
  while (w->piece < w->end && filled < w->room.size) {
    const size_t whole = padded_size(w->piece, w->end);
    const size_t part = tw_min(whole - w->done, w->room.size - filled);
    const size_t copied = tw_min(part, w->piece->size - tw_min(w->done, w->piece->size));
    if (copied) memcpy(w->room.bytes + filled, (const char *)w->piece->bytes + w->done, copied);
    memset(w->room.bytes + filled + copied, 0, part - copied);
    filled += part;
    w->done += part;
    if (w->done < whole) continue;
    w->piece++;
    w->done = 0;
  }
  return filled;
}

static twite_piece next_piece(void *context) {
  writing *w = context;
  const size_t filled = fill_room(w);
  tw_checksum_add(&w->sum, w->room.bytes, filled);
  if (filled || w->has_ended) return (twite_piece){w->room.bytes, filled};
  w->has_ended = true;
  w->digest = tw_hash_end(&w->sum.hash);
  return (twite_piece){&w->digest, sizeof w->digest};
}

twite_status tw_cache_store(const tw_cache_file *file, const twite_piece *pieces, size_t count,
                            tw_heap *heap, twite_error *error) {
  writing w = {.piece = pieces, .end = pieces + count};
  size_t size = 0;
  for (size_t i = 0; i < count; i++) size = tw_size_add(size, padded_size(&pieces[i], w.end));
  TW_TRY(tw_buffer_reserve(&w.room, heap, tw_min(size, WRITTEN_AT_ONCE), error));
  tw_checksum_begin(&w.sum, &file->key);
  twite_make_folders(file->path);
  const twite_status status = tw_save_private(file->path, next_piece, &w, error);
  tw_buffer_free(&w.room, heap);
  return status;
}
