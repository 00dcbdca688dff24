#include "decoder.h"

#include "../common/failure.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum {
  USUAL_CONTEXT = 2048,  // Where nothing says.
  MOST_NUMBER = 1 << 24, // Tokens and positions pass through floats, which are exact up to here.
  MASK_STEP = 256,       // A fixed cache's mask grows by this much, so that plans last.
  RUN_COST = 8,          // Reading the weights takes about as long as so many tokens of a prompt.
};

typedef enum role {
  OTHER,
  TOKENS,
  POSITIONS,
  PRESENCE,    // 1 for each token so far.
  CAUSAL_MASK, // For each new token, the places in the cache that it sees.
  HAS_PAST,
  LOGIT_ROWS,
} role;

static role role_of(const twite_tensor *input) {
  static const struct {
    const char *name;
    role role;
  } known[] = {{"input_ids", TOKENS},
               {"tokens", TOKENS},
               {"position_ids", POSITIONS},
               {"cache_position", POSITIONS},
               {"input_pos", POSITIONS},
               {"attention_mask", PRESENCE},
               {"mask", CAUSAL_MASK},
               {"use_cache_branch", HAS_PAST},
               {"num_logits_to_keep", LOGIT_ROWS}};
  for (size_t i = 0; i < sizeof known / sizeof *known; i++)
    if (strcmp(twite_tensor_name(input), known[i].name) == 0) return known[i].role;
  return OTHER;
}

static const twite_tensor *input_with(const twite_model *model, size_t signature, role wanted) {
  const twite_tensor *input;
  for (size_t i = 0; (input = twite_model_input(model, signature, i)); i++)
    if (role_of(input) == wanted) return input;
  return NULL;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

// 0 if the file leaves it open.
static size_t last_extent(const twite_tensor *tensor) {
  const size_t rank = twite_tensor_rank(tensor);
  if (!rank || twite_tensor_dim_is_free(tensor, rank - 1)) return 0;
  return (size_t)twite_tensor_dims(tensor)[rank - 1];
}

// ---- Starting

static twite_status add_entry(tw_decoder *d, size_t signature, twite_error *error) {
  const twite_tensor *tokens = input_with(d->model, signature, TOKENS);
  if (!tokens)
    return FAIL(TWITE_UNSUPPORTED,
                "it is no decoder of tokens: no input is named \"input_ids\" or \"tokens\"");
  d->entries[d->entry_count++] = (tw_entry){signature, last_extent(tokens)};
  return TWITE_OK;
}

static bool is_prefill(const char *name) {
  return strncmp(name, "prefill", 7) == 0 && !name[7 + strspn(name + 7, "_0123456789")];
}

static twite_status find_entries(tw_decoder *d, twite_error *error) {
  const size_t count = twite_model_signature_count(d->model);
  d->entries = calloc(count, sizeof *d->entries);
  if (!d->entries) return NO_MEMORY();
  size_t first = 0;
  if (count > 1) TRY(twite_model_find_signature(d->model, "decode", &first, error));
  TRY(add_entry(d, first, error));
  if (d->entries[0].width > 1)
    return FAIL(TWITE_UNSUPPORTED, "it takes %zu tokens at a time, so it cannot decode one",
                d->entries[0].width);
  for (size_t s = 0; s < count; s++)
    if (s != first && is_prefill(twite_model_signature_name(d->model, s)))
      TRY(add_entry(d, s, error));
  d->is_merged = input_with(d->model, first, HAS_PAST);
  return twite_model_find_output(d->model, first, "logits", &d->logits_output, error);
}

// The length of the caches, if the file fixes it. Keys have their heads before it or after it.
static size_t fixed_length(const tw_decoder *d) {
  const size_t signature = d->entries[0].signature;
  const twite_tensor *mask = input_with(d->model, signature, CAUSAL_MASK);
  if (mask) return last_extent(mask);
  size_t index;
  if (twite_model_find_input(d->model, signature, "kv_cache_k_0", &index, NULL)) return 0;
  const twite_tensor *keys = twite_model_input(d->model, signature, index);
  const int64_t *dims = twite_tensor_dims(keys);
  return twite_tensor_rank(keys) == 4 ? (size_t)(dims[1] > dims[2] ? dims[1] : dims[2]) : 0;
}

static twite_status find_sizes(tw_decoder *d, const tw_folder *folder, twite_error *error) {
  d->vocabulary =
      last_extent(twite_model_output(d->model, d->entries[0].signature, d->logits_output));
  if (!d->vocabulary) d->vocabulary = folder->vocabulary;
  if (!d->vocabulary)
    return FAIL(TWITE_INVALID, "neither the model nor a config.json gives the vocabulary's size");
  if (d->vocabulary > MOST_NUMBER)
    return FAIL(TWITE_LIMIT, "a vocabulary of %zu is over the limit, %d", d->vocabulary,
                MOST_NUMBER);
  const size_t most = least(fixed_length(d) ? fixed_length(d) : folder->context, MOST_NUMBER);
  if (d->context > (most ? most : MOST_NUMBER))
    return FAIL(TWITE_INVALID, "a context of %zu tokens is beyond the model's, %zu", d->context,
                most ? most : MOST_NUMBER);
  if (!d->context) d->context = most ? most : USUAL_CONTEXT;
  return TWITE_OK;
}

// GroupQueryAttention takes the length from the mask, so its caches may be longer than they are
// full.
static bool is_all_group_query(const twite_model *model) {
  size_t caches = 0, nodes = 0, output;
  const twite_tensor *input;
  for (size_t i = 0; (input = twite_model_input(model, 0, i)); i++)
    caches += tw_cache_output(model, 0, twite_tensor_name(input), &output);
  const char *name;
  for (size_t i = 0; (name = twite_model_operator(model, i, &nodes)); i++)
    if (strstr(name, "GroupQueryAttention")) return 2 * nodes == caches;
  return false;
}

static bool find_encoder_output(const tw_decoder *d, const char *name, size_t *output) {
  *output = 0;
  return d->encoder && (strcmp(name, "encoder_hidden_states") == 0 ||
                        tw_cache_output(d->encoder, 0, name, output));
}

static twite_status attach_inputs(tw_decoder *d, size_t signature, twite_error *error) {
  TRY(twite_session_select(d->session, signature, error));
  const twite_tensor *input;
  for (size_t i = 0, output; (input = twite_model_input(d->model, signature, i)); i++) {
    const char *name = twite_tensor_name(input);
    if (role_of(input) != OTHER || find_encoder_output(d, name, &output)) continue;
    if (strcmp(name, "encoder_hidden_states") == 0)
      return FAIL(TWITE_INVALID, "it needs an encoder, and no encoder_model.onnx is beside it");
    if (!tw_cache_output(d->model, signature, name, &output))
      return FAIL(TWITE_UNSUPPORTED, "Twite does not know what to give its input \"%.200s\"", name);
    TRY(tw_caches_attach(&d->caches, d->session, input, i, output, error));
  }
  return TWITE_OK;
}

twite_status tw_decoder_start(tw_decoder *d, const tw_folder *folder, twite_error *error) {
  TRY(find_entries(d, error));
  TRY(find_sizes(d, folder, error));
  d->caches.context = d->context;
  d->caches.head_size = folder->head_size;
  d->caches.shares_buffers =
      folder->is_genai ? folder->shares_buffer : is_all_group_query(d->model);
  // A signature holds caches of its own until it is attached, and a new session has number 0's.
  const size_t first = d->entries[0].signature != 0;
  for (size_t e = first; e < first + d->entry_count; e++)
    TRY(attach_inputs(d, d->entries[e % d->entry_count].signature, error));
  return TWITE_OK;
}

void tw_decoder_free(tw_decoder *d) {
  tw_caches_free(&d->caches);
  free(d->entries);
  free(d->values);
}

twite_status tw_decoder_reset(tw_decoder *d, twite_error *error) {
  d->position = 0;
  return twite_session_reset(d->session, error);
}

twite_status tw_decoder_bind_encoder(tw_decoder *d, const twite_session *encoder,
                                     twite_error *error) {
  const twite_tensor *input;
  for (size_t i = 0, output; (input = twite_session_input(d->session, i)); i++) {
    if (!find_encoder_output(d, twite_tensor_name(input), &output)) continue;
    const twite_tensor *result = twite_session_output(encoder, output);
    if (!result || twite_tensor_type(result) != twite_tensor_type(input))
      return FAIL(TWITE_INVALID, "the encoder does not give the %s of the decoder's \"%.200s\"",
                  twite_type_name(twite_tensor_type(input)), twite_tensor_name(input));
    TRY(twite_session_bind_input(d->session, i, twite_tensor_dims(result),
                                 twite_tensor_rank(result), twite_tensor_data(result),
                                 twite_tensor_bytes(result), error));
  }
  return TWITE_OK;
}

// ---- Running

// One run: `count` tokens from `position` on, padded to `width`.
typedef struct piece {
  const int32_t *tokens;
  size_t position, count, width;
} piece;

static twite_status reserve_values(tw_decoder *d, size_t count, twite_error *error) {
  if (count <= d->value_capacity) return TWITE_OK;
  free(d->values);
  d->values = calloc(count, sizeof *d->values);
  d->value_capacity = d->values ? count : 0;
  return d->values ? TWITE_OK : NO_MEMORY();
}

static size_t elements_of(const twite_tensor *tensor) {
  size_t count = 1;
  for (size_t axis = 0; axis < twite_tensor_rank(tensor); axis++)
    count *= (size_t)twite_tensor_dims(tensor)[axis];
  return count;
}

// Sets the last axis, which is the sequence's.
static twite_status resize(const tw_decoder *d, size_t index, size_t length, twite_error *error) {
  const twite_tensor *input = twite_session_input(d->session, index);
  const size_t rank = twite_tensor_rank(input);
  if (!rank) return FAIL(TWITE_INVALID, "\"%.200s\" has no axes", twite_tensor_name(input));
  int64_t dims[TWITE_MAX_RANK];
  memcpy(dims, twite_tensor_dims(input), rank * sizeof *dims);
  dims[rank - 1] = (int64_t)length;
  return twite_session_resize_input(d->session, index, dims, rank, error);
}

static void fill_row(float *row, size_t length, size_t head, float first, float rest) {
  for (size_t i = 0; i < length; i++) row[i] = i < head ? first : rest;
}

// The input's row number `index`, along its last axis.
static void write_row(const twite_tensor *input, const piece *p, size_t index, float *row,
                      size_t length) {
  const bool is_bool = twite_tensor_type(input) == TWITE_BOOL;
  switch (role_of(input)) {
  case TOKENS:
    for (size_t i = 0; i < length; i++) row[i] = i < p->count ? (float)p->tokens[i] : 0;
    break;
  case POSITIONS:
    for (size_t i = 0; i < length; i++) row[i] = (float)(p->position + i);
    break;
  case PRESENCE: fill_row(row, length, p->position + p->count, 1, 0); break;
  case CAUSAL_MASK: // It is added to the scores, and must leave them finite.
    fill_row(row, length, p->position + index % p->width + 1, is_bool, is_bool ? 0 : -FLT_MAX / 2);
    break;
  case HAS_PAST: fill_row(row, length, 0, 0, p->position ? 1.0F : 0.0F); break;
  default: fill_row(row, length, 0, 0, 1);
  }
}

static twite_status set_input(tw_decoder *d, size_t index, const piece *p, twite_error *error) {
  const twite_tensor *input = twite_session_input(d->session, index);
  const role its = role_of(input);
  if (its == OTHER) return TWITE_OK;
  if (its == TOKENS || its == POSITIONS) TRY(resize(d, index, p->width, error));
  if (its == PRESENCE) {
    const size_t total = p->position + p->width, step = d->caches.shares_buffers ? MASK_STEP : 1;
    TRY(resize(d, index, least((total + step - 1) / step * step, d->context), error));
  }
  const size_t count = elements_of(input), rank = twite_tensor_rank(input);
  const size_t length = rank ? (size_t)twite_tensor_dims(input)[rank - 1] : 1;
  TRY(reserve_values(d, count, error));
  for (size_t row = 0; row * length < count; row++)
    write_row(input, p, row, d->values + row * length, length);
  if (twite_tensor_type(input) == TWITE_F32)
    return twite_session_set_input(d->session, index, d->values, count * sizeof(float), error);
  return twite_session_set_input_floats(d->session, index, d->values, count, error);
}

// The cheapest way to run some of the `left` tokens. The last must go through the first entry, and
// padding must stay within the caches.
static const tw_entry *choose_entry(const tw_decoder *d, size_t left, size_t *count) {
  const tw_entry *best = d->entries;
  *count = best->width       ? 1
           : d->is_merged    ? (d->position ? 1 : left)
           : d->caches.count ? least(left, d->piece)
                             : left;
  double best_cost = RUN_COST + 1;
  for (const tw_entry *e = best + 1; best->width && e < d->entries + d->entry_count; e++) {
    const size_t taken = least(left - 1, e->width ? e->width : d->piece);
    const size_t width = e->width ? e->width : taken;
    if (!taken || d->position + width > d->context) continue;
    const double cost = (double)(RUN_COST + width) / (double)taken;
    if (cost >= best_cost) continue;
    best = e;
    best_cost = cost;
    *count = taken;
  }
  return best;
}

static twite_status last_logits(tw_decoder *d, const float **logits, twite_error *error) {
  const twite_tensor *output = twite_session_output(d->session, d->logits_output);
  const size_t count = elements_of(output), rank = twite_tensor_rank(output);
  if (!rank || !count || (size_t)twite_tensor_dims(output)[rank - 1] != d->vocabulary)
    return FAIL(TWITE_INVALID, "the logits do not have the vocabulary's size, %zu", d->vocabulary);
  const float *values = twite_tensor_data(output);
  if (twite_tensor_type(output) != TWITE_F32) {
    TRY(reserve_values(d, count, error));
    TRY(twite_tensor_get_floats(output, d->values, count, error));
    values = d->values;
  }
  *logits = values + count - d->vocabulary;
  return TWITE_OK;
}

twite_status tw_decoder_run(tw_decoder *d, const int32_t *sequence, size_t length,
                            const float **logits, twite_error *error) {
  if (!d->caches.count) d->position = 0; // It remembers nothing, so it runs the whole sequence.
  while (d->position < length) {
    piece p = {.tokens = sequence + d->position, .position = d->position};
    const tw_entry *entry = choose_entry(d, length - d->position, &p.count);
    p.width = entry->width ? entry->width : p.count;
    TRY(twite_session_select(d->session, entry->signature, error));
    for (size_t i = 0; twite_session_input(d->session, i); i++) TRY(set_input(d, i, &p, error));
    TRY(twite_session_run(d->session, error));
    TRY(tw_caches_advance(&d->caches, d->session, !d->position, error));
    d->position += p.count;
  }
  return last_logits(d, logits, error);
}
