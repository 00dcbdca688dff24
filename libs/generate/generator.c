// The public functions: opening the models, and keeping the sequence.
#include "decoder.h"
#include "sample.h"

#include "../common/failure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

enum { USUAL_PIECE = 256 };

struct twite_generator {
  twite_generator_info info;
  tw_folder folder;
  twite_pool *pool; // Unless the caller's serves.
  twite_model *decoder_model, *encoder_model;
  tw_decoder decoder;
  tw_sampler sampler;
  // A generated token is run only when logits are next needed, so it can join a further turn.
  int32_t *sequence;
  const float *logits; // Null until the whole sequence has been run.
  float *allowed;      // A copy of them, without the tokens that the settings rule out.
  bool has_sound, begins_answer;
};

// Copies what the caller's version of a struct has into `ours`, which starts as the defaults.
static twite_status read_options(const void *given, void *ours, size_t size, twite_error *error) {
  if (!given) return TWITE_OK;
  const size_t theirs = *(const size_t *)given;
  if (theirs < sizeof size)
    return FAIL(TWITE_INVALID, "set the options' `size` to sizeof the struct");
  memcpy(ours, given, theirs < size ? theirs : size);
  memcpy(ours, &size, sizeof size);
  return TWITE_OK;
}

static twite_status describe_encoder(twite_generator *g, twite_error *error) {
  const twite_tensor *features = twite_model_input(g->encoder_model, 0, 0);
  if (twite_model_input_count(g->encoder_model, 0) != 1 || twite_tensor_rank(features) != 3 ||
      twite_tensor_dim_is_free(features, 1) || twite_tensor_dim_is_free(features, 2))
    return FAIL(TWITE_UNSUPPORTED,
                "%.200s: only an encoder like Whisper's is supported, whose one input is a "
                "spectrogram of a fixed size",
                g->folder.encoder);
  g->info.bins = (size_t)twite_tensor_dims(features)[1];
  g->info.frames = (size_t)twite_tensor_dims(features)[2];
  return TWITE_OK;
}

static twite_status open_models(twite_generator *g, const twite_generator_options *options,
                                twite_error *error) {
  twite_model_options model = {.size = sizeof model};
  twite_session_options session = {.size = sizeof session};
  TRY(read_options(options->model, &model, sizeof model, error));
  TRY(read_options(options->session, &session, sizeof session, error));
  if (!session.pool) {
    const twite_pool_options threads = {.size = sizeof threads,
                                        .threads = session.threads,
                                        .spin_microseconds = session.spin_microseconds};
    TRY(twite_pool_create(&threads, &g->pool, error));
    session.pool = g->pool;
  }
  if (!model.threads) model.threads = session.threads ? session.threads : TWITE_DEFAULT_THREADS;
  if (g->folder.encoder) {
    TRY(twite_model_open(g->folder.encoder, &model, &g->encoder_model, error));
    TRY(describe_encoder(g, error));
    TRY(twite_session_create(g->encoder_model, &session, &g->info.encoder, error));
  }
  model.last_row_of = "logits";
  TRY(twite_model_open(g->folder.decoder, &model, &g->decoder_model, error));
  return twite_session_create(g->decoder_model, &session, &g->info.decoder, error);
}

static twite_status start(twite_generator *g, const char *path,
                          const twite_generator_options *given, twite_error *error) {
  twite_generator_options options = {0};
  TRY(read_options(given, &options, sizeof options, error));
  TRY(tw_folder_read(&g->folder, path ? path : "", error));
  TRY(open_models(g, &options, error));
  g->decoder = (tw_decoder){.model = g->decoder_model,
                            .encoder = g->encoder_model,
                            .session = g->info.decoder,
                            .piece = options.piece ? options.piece : USUAL_PIECE,
                            .context = options.context};
  TRY(blame_file(g->folder.decoder, tw_decoder_start(&g->decoder, &g->folder, error), error));
#ifdef __GLIBC__
  (void)malloc_trim(0); // It would keep the inputs that the fixed caches have replaced.
#endif
  g->info.folder = g->folder.path;
  g->info.decoder_model = g->decoder_model;
  g->info.vocabulary = g->sampler.vocabulary = g->decoder.vocabulary;
  g->info.context = g->decoder.context;
  g->sequence = calloc(g->info.context + 1, sizeof *g->sequence);
  g->allowed = calloc(g->info.vocabulary + 1, sizeof *g->allowed);
  return g->sequence && g->allowed ? TWITE_OK : NO_MEMORY();
}

twite_status twite_generator_open(const char *path, const twite_generator_options *options,
                                  twite_generator **generator, twite_error *error) {
  *generator = NULL;
  twite_generator *g = calloc(1, sizeof *g);
  if (!g) return NO_MEMORY();
  const twite_status status = start(g, path, options, error);
  if (status == TWITE_UNSUPPORTED && error && *g->folder.family)
    set_error(error, status, "this \"%s\" model cannot run: %s", g->folder.family, error->message);
  if (status)
    twite_generator_free(g);
  else
    *generator = g;
  return status;
}

void twite_generator_free(twite_generator *g) {
  if (!g) return;
  twite_session_free(g->info.decoder);
  twite_session_free(g->info.encoder);
  tw_decoder_free(&g->decoder);
  twite_model_free(g->decoder_model);
  twite_model_free(g->encoder_model);
  twite_pool_free(g->pool);
  tw_sampler_free(&g->sampler);
  tw_folder_free(&g->folder);
  free(g->sequence);
  free(g->allowed);
  free(g);
}

const twite_generator_info *twite_generator_describe(const twite_generator *g) { return &g->info; }

twite_status twite_generator_reset(twite_generator *g, twite_error *error) {
  g->info.length = 0;
  g->logits = NULL;
  return tw_decoder_reset(&g->decoder, error);
}

twite_status twite_generator_encode(twite_generator *g, const float *features, size_t count,
                                    twite_error *error) {
  twite_session *encoder = g->info.encoder;
  if (!encoder) return FAIL(TWITE_INVALID, "the model has no encoder, so it takes no sound");
  const twite_tensor *input = twite_session_input(encoder, 0);
  if (twite_tensor_type(input) == TWITE_F32 && count == g->info.bins * g->info.frames)
    TRY(twite_session_set_input(encoder, 0, features, count * sizeof *features, error));
  else
    TRY(twite_session_set_input_floats(encoder, 0, features, count, error));
  g->has_sound = false;
  TRY(twite_generator_reset(g, error));
  TRY(twite_session_run(encoder, error));
  TRY(tw_decoder_bind_encoder(&g->decoder, encoder, error));
  g->has_sound = true;
  return TWITE_OK;
}

// Runs the tokens that have not been run.
static twite_status catch_up(twite_generator *g, twite_error *error) {
  if (!g->info.length) return FAIL(TWITE_INVALID, "the sequence is empty: feed a prompt first");
  if (g->logits) return TWITE_OK;
  const twite_status status =
      tw_decoder_run(&g->decoder, g->sequence, g->info.length, &g->logits, error);
  if (status) (void)twite_generator_reset(g, NULL);
  return status;
}

twite_status twite_generator_feed(twite_generator *g, const int32_t *tokens, size_t count,
                                  twite_error *error) {
  twite_generator_info *info = &g->info;
  if (info->encoder && !g->has_sound)
    return FAIL(TWITE_INVALID, "the model listens: encode a sound before feeding it tokens");
  if (count > info->context - info->length)
    return FAIL(TWITE_LIMIT,
                "a prompt of %zu tokens is beyond the context: %zu of its %zu are left", count,
                info->context - info->length, info->context);
  for (size_t i = 0; i < count; i++)
    if (tokens[i] < 0 || (size_t)tokens[i] >= info->vocabulary)
      return FAIL(TWITE_INVALID, "token %d, at place %zu, is out of range: the vocabulary has %zu",
                  (int)tokens[i], i, info->vocabulary);
  if (!count) return TWITE_OK;
  memcpy(g->sequence + info->length, tokens, count * sizeof *tokens);
  info->length += count;
  g->logits = NULL;
  g->begins_answer = true;
  return catch_up(g, error);
}

twite_status twite_generator_logits(twite_generator *g, const float **logits, twite_error *error) {
  const twite_status status = catch_up(g, error);
  *logits = g->logits;
  return status;
}

twite_status twite_generator_set_sampling(twite_generator *g, const twite_sampling *given,
                                          twite_error *error) {
  twite_sampling sampling = {0};
  TRY(read_options(given, &sampling, sizeof sampling, error));
  return tw_sampler_set(&g->sampler, &sampling, error);
}

static void rule_out(const twite_generator *g, const tw_tokens *tokens) {
  for (size_t i = 0; i < tokens->count; i++)
    if ((size_t)tokens->items[i] < g->info.vocabulary) g->allowed[tokens->items[i]] = -INFINITY;
}

static const float *allowed_logits(const twite_generator *g) {
  if (!g->folder.never.count && !g->folder.never_first.count) return g->logits;
  memcpy(g->allowed, g->logits, g->info.vocabulary * sizeof *g->allowed);
  rule_out(g, &g->folder.never);
  if (g->begins_answer) rule_out(g, &g->folder.never_first);
  return g->allowed;
}

twite_status twite_generator_next(twite_generator *g, int32_t *token, twite_stop *stop,
                                  twite_error *error) {
  *token = -1;
  const bool is_full = g->info.length == g->info.context;
  if (stop) *stop = is_full ? TWITE_CONTEXT_FULL : TWITE_GOES_ON;
  if (is_full) return TWITE_OK;
  TRY(catch_up(g, error));
  *token = tw_sample(&g->sampler, allowed_logits(g));
  if (*token < 0)
    return FAIL(TWITE_INVALID, "no token can be chosen: each logit is NaN or minus infinity");
  g->sequence[g->info.length++] = *token;
  g->logits = NULL;
  g->begins_answer = false;
  for (size_t i = 0; stop && i < g->folder.ends.count; i++)
    if (*token == g->folder.ends.items[i]) *stop = TWITE_END_TOKEN;
  return TWITE_OK;
}
