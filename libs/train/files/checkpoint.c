// Checkpoints. docs/training.md gives their format, which later releases must go on reading.
#include "train/trainer.h"

#include <string.h>

#define MAGIC "TWITECKP"
enum { VERSION = 1 };

typedef struct header {
  char magic[8];
  uint32_t version, optimizer, moments, tensors;
  uint64_t steps;
  double learning_rate;
  tw_digest model;
} header;

typedef struct entry {
  uint64_t name_bytes, count;
} entry;

_Static_assert(sizeof(header) == 72 && sizeof(entry) == 16, "the format has no padding");

static size_t moments_of(const twite_trainer *t) {
  return (size_t)(t->parameters.list->moments[0] != NULL) +
         (t->parameters.list->moments[1] != NULL);
}

// The weights, and then each moment.
static float *array_of(const tr_parameter *p, size_t index) {
  return index ? p->moments[index - 1] : p->values;
}

// ---- Writing, a piece at a time, so that it needs the memory of one tensor

typedef struct stream {
  const twite_trainer *trainer;
  size_t next; // Counts the pieces.
  header start;
  entry entry;
  tw_buffer values;
  tw_hash hash;
  tw_digest checksum;
} stream;

static twite_piece piece_at(stream *s, size_t index) {
  const size_t each = 3 + s->start.moments;
  if (index-- == 0) return (twite_piece){&s->start, sizeof s->start};
  if (index > each * s->start.tensors) return (twite_piece){0};
  if (index == each * s->start.tensors) {
    s->checksum = tw_hash_end(&s->hash);
    s->hash = tw_hash_begin();
    return (twite_piece){&s->checksum, sizeof s->checksum};
  }
  const tr_parameter *p = &s->trainer->parameters.list[index / each];
  s->entry = (entry){strlen(p->shown.name) + 1, p->count};
  if (index % each == 0) return (twite_piece){&s->entry, sizeof s->entry};
  if (index % each == 1) return (twite_piece){p->shown.name, (size_t)s->entry.name_bytes};
  tr_to_file_order(p, array_of(p, index % each - 2), (float *)s->values.bytes);
  return (twite_piece){s->values.bytes, p->count * sizeof(float)};
}

static twite_piece next_piece(void *context) {
  stream *s = context;
  const twite_piece piece = piece_at(s, s->next++);
  if (piece.size) tw_hash_add(&s->hash, piece.bytes, piece.size);
  return piece;
}

twite_status twite_trainer_save_checkpoint(const twite_trainer *t, const char *path,
                                           twite_error *error) {
  if (t->batches_held)
    return tw_fail(error, TWITE_INVALID, "a checkpoint does not keep gradients: apply them first");
  stream s = {.trainer = t,
              .start = {.version = VERSION,
                        .optimizer = t->options.optimizer,
                        .moments = (uint32_t)moments_of(t),
                        .tensors = (uint32_t)t->parameters.count,
                        .steps = t->steps,
                        .learning_rate = t->options.learning_rate,
                        .model = t->digest},
              .hash = tw_hash_begin()};
  memcpy(s.start.magic, MAGIC, sizeof s.start.magic);
  size_t most = 0;
  for (size_t i = 0; i < t->parameters.count; i++) most = tw_max(most, t->parameters.list[i].count);
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  TW_TRY(tw_buffer_reserve(&s.values, &heap, most * sizeof(float), error));
  const twite_status status = tw_save_private(path ? path : "", next_piece, &s, error);
  tw_buffer_free(&s.values, &heap);
  return status;
}

// ---- Reading

static twite_status read_header(const twite_trainer *t, tw_mapping file, header *h,
                                twite_error *error) {
  static const char *const optimizers[] = {"another optimiser", "SGD", "Adam", "AdamW"};
  if (file.size < sizeof h->magic || memcmp(file.bytes, MAGIC, sizeof h->magic) != 0)
    return tw_fail(error, TWITE_INVALID, "it is not a checkpoint");
  if (file.size < sizeof *h + sizeof(tw_digest))
    return tw_fail(error, TWITE_INVALID, "it is truncated");
  memcpy(h, file.bytes, sizeof *h);
  if (h->version != VERSION)
    return tw_fail(error, TWITE_UNSUPPORTED, "it is of version %u, and this Twite reads version %d",
                   h->version, VERSION);
  tw_hash hash = tw_hash_begin();
  tw_hash_add(&hash, file.bytes, file.size - sizeof(tw_digest));
  const tw_digest checksum = tw_hash_end(&hash);
  if (memcmp(&checksum, file.bytes + file.size - sizeof checksum, sizeof checksum) != 0 ||
      !(h->learning_rate >= 0 && h->learning_rate < 0x1p128))
    return tw_fail(error, TWITE_INVALID, "it is damaged or truncated");
  if (memcmp(&h->model, &t->digest, sizeof t->digest) != 0)
    return tw_fail(error, TWITE_INVALID, "it is the checkpoint of another model");
  if (h->optimizer == (uint32_t)t->options.optimizer && h->moments == moments_of(t))
    return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "it was made with %s%s, and this trainer was not",
                 optimizers[h->optimizer <= TWITE_ADAMW ? h->optimizer : 0],
                 h->optimizer != TWITE_SGD ? ""
                 : h->moments              ? " with momentum"
                                           : " without momentum");
}

// Tensors are matched by name, and those of one name in their order.
static twite_status match(const tr_parameters *all, size_t guess, const char *name, uint64_t count,
                          const unsigned char **found, size_t *index, twite_error *error) {
  for (size_t i = 0; i < all->count; i++) {
    *index = (guess + i) % all->count;
    const tr_parameter *p = &all->list[*index];
    if (found[*index] || strcmp(p->shown.name, name) != 0) continue;
    if (p->count == count) return TWITE_OK;
    return tw_fail(error, TWITE_INVALID,
                   "its \"%.200s\" has another size; was it made for other classes?", name);
  }
  return tw_fail(error, TWITE_INVALID, "it trains \"%.200s\", and this trainer does not", name);
}

// Finds each parameter's arrays.
static twite_status read_entries(const tr_parameters *all, tw_mapping file, const header *h,
                                 const unsigned char **found, twite_error *error) {
  const unsigned char *at = file.bytes + sizeof *h,
                      *end = file.bytes + file.size - sizeof(tw_digest);
  const size_t value_bytes = (1 + h->moments) * sizeof(float);
  for (size_t i = 0, index; i < h->tensors; i++) {
    entry e = {0};
    if ((size_t)(end - at) >= sizeof e) memcpy(&e, at, sizeof e);
    const size_t left = e.name_bytes ? (size_t)(end - at) - sizeof e : 0;
    if (!e.name_bytes || e.name_bytes > left || at[sizeof e + e.name_bytes - 1] ||
        e.count > (left - e.name_bytes) / value_bytes)
      return tw_fail(error, TWITE_INVALID, "it is damaged");
    TW_TRY(match(all, i, (const char *)at + sizeof e, e.count, found, &index, error));
    found[index] = at + sizeof e + e.name_bytes;
    at = found[index] + e.count * value_bytes;
  }
  for (size_t i = 0; i < all->count; i++)
    if (!found[i])
      return tw_fail(error, TWITE_INVALID, "it does not train \"%.200s\", and this trainer does",
                     all->list[i].shown.name);
  return TWITE_OK;
}

static twite_status load(twite_trainer *t, tw_mapping file, tw_region *scratch,
                         twite_error *error) {
  header h;
  TW_TRY(read_header(t, file, &h, error));
  const unsigned char **found = TW_NEW(scratch, const unsigned char *, t->parameters.count);
  if (!found) return tw_no_memory(error);
  TW_TRY(read_entries(&t->parameters, file, &h, found, error));
  for (size_t i = 0; i < t->parameters.count; i++) {
    const tr_parameter *p = &t->parameters.list[i];
    for (size_t a = 0; a <= h.moments; a++)
      tr_from_file_order(p, found[i] + a * p->count * sizeof(float), array_of(p, a));
  }
  tr_forget_gradients(t);
  t->steps = h.steps;
  t->options.learning_rate = h.learning_rate;
  return TWITE_OK;
}

twite_status twite_trainer_load_checkpoint(twite_trainer *trainer, const char *path,
                                           twite_error *error) {
  tw_mapping file;
  tw_region scratch = {.heap = &trainer->heap};
  TW_TRY(tw_map_file(path ? path : "", &file, error));
  const twite_status status = load(trainer, file, &scratch, error);
  tw_region_free(&scratch);
  tw_unmap(&file);
  if (status) tw_error_prefix(error, "%s", path);
  return status;
}
