// Opening a trainer, and its steps.
#include "train/trainer.h"

#include "api/options.h"

// ---- Options

static twite_status need_within(const char *name, double value, double end, twite_error *error) {
  if (value >= 0 && value < end) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s must be at least 0 and %s, not %g", name,
                 end == 1 ? "under 1" : "finite", value);
}

#define ANY_FLOAT 0x1p128

static twite_status check_options(const twite_train_options *o, twite_error *error) {
  if ((unsigned)o->loss > TWITE_MEAN_SQUARED_ERROR || (unsigned)o->optimizer > TWITE_ADAMW)
    return tw_fail(error, TWITE_INVALID, "the loss or the optimizer is none of twite/train.h's");
  if (o->last_layers && o->trainable_count)
    return tw_fail(error, TWITE_INVALID, "give `last_layers` or `trainable`, not both");
  if (o->momentum != 0 && o->optimizer > TWITE_SGD)
    return tw_fail(error, TWITE_INVALID, "momentum is for SGD; Adam's is beta1");
  TW_TRY(need_within("the learning rate", o->learning_rate, ANY_FLOAT, error));
  TW_TRY(need_within("momentum", o->momentum, 1, error));
  TW_TRY(need_within("weight_decay", o->weight_decay, ANY_FLOAT, error));
  TW_TRY(need_within("beta1", o->beta1, 1, error));
  TW_TRY(need_within("beta2", o->beta2, 1, error));
  TW_TRY(need_within("epsilon", o->epsilon, ANY_FLOAT, error));
  return need_within("clip_norm", o->clip_norm, ANY_FLOAT, error);
}

static void fill_defaults(twite_train_options *o) {
  if (!o->loss) o->loss = TWITE_CROSS_ENTROPY;
  if (!o->optimizer) o->optimizer = TWITE_SGD;
  if (o->learning_rate == 0) o->learning_rate = o->optimizer == TWITE_SGD ? 0.01 : 0.001;
  if (o->weight_decay == 0 && o->optimizer == TWITE_ADAMW) o->weight_decay = 0.01;
  if (o->beta1 == 0) o->beta1 = 0.9;
  if (o->beta2 == 0) o->beta2 = 0.999;
  if (o->epsilon == 0) o->epsilon = 1e-8;
}

const twite_train_options *twite_trainer_options(const twite_trainer *trainer) {
  return &trainer->options;
}

twite_status twite_trainer_set_learning_rate(twite_trainer *trainer, double rate,
                                             twite_error *error) {
  TW_TRY(need_within("the learning rate", rate, ANY_FLOAT, error));
  trainer->options.learning_rate = rate;
  return TWITE_OK;
}

// ---- Opening

static twite_status describe(twite_trainer *t, twite_error *error) {
  TW_TRY(tr_source_describe(&t->source, &t->described, error));
  if (!twite_model_output_count(t->described, 0))
    return tw_fail(error, TWITE_INVALID, "it has no output");
  return t->options.output
             ? twite_model_find_output(t->described, 0, t->options.output, &t->output, error)
             : TWITE_OK;
}

static twite_status find_parameters(twite_trainer *t, twite_error *error) {
  twite_model *model;
  twite_status status = tr_model_read(&t->source, &t->cpu, t->output, NULL, &model, error);
  if (!status)
    status = tr_choose_parameters(tr_main_graph(model), &t->source, &t->options, &t->region,
                                  &t->parameters, error);
  tr_model_free(model);
  tr_source_drop_pages(&t->source, NULL, 0);
  return status;
}

static twite_status read_files(twite_trainer *t, const char *path, tw_mapping memory,
                               twite_error *error) {
  twite_train_options *o = &t->options;
  TW_TRY(tr_source_open(&t->source, path, memory, error));
  TW_TRY(describe(t, error));
  TW_TRY(tr_read_settings(t, error));
  TW_TRY(check_options(o, error));
  fill_defaults(o);
  t->digest = tr_source_digest(&t->source);
  if (o->classes) {
    TW_TRY(tr_replace_last_layer(t, error));
    TW_TRY(describe(t, error));
  }
  return find_parameters(t, error);
}

static twite_status start_threads(twite_trainer *t, twite_error *error) {
  const twite_pool_options threads = {.size = sizeof threads, .threads = t->options.threads};
  TW_TRY(twite_pool_create(&threads, &t->pool, error));
  t->options.threads = tw_pool_size(t->pool);
  return TWITE_OK;
}

static twite_status init(twite_trainer *t, const char *path, tw_mapping memory,
                         const twite_train_options *given, twite_error *error) {
  twite_train_options *o = &t->options;
  TW_TRY(tw_read_options(given, o, sizeof *o, error));
  TW_TRY(check_options(o, error));
  TW_TRY(tw_describe_cpu(o->isa ? o->isa : tw_environment("TWITE_ISA"), TWITE_F32, &t->cpu, error));
  const twite_status status = read_files(t, path, memory, error);
  if (status && path) tw_error_prefix(error, "%s", path);
  TW_TRY(status);
  o->size = sizeof *o;
  o->output = o->isa = NULL;
  o->trainable = NULL;
  o->trainable_count = 0;
  tr_feature_cache_init(&t->features, &t->heap, o->feature_cache);
  TW_TRY(tr_optimizer_init(t, error));
  // That checks and fills in their number. Until the first batch the program may still fork.
  TW_TRY(start_threads(t, error));
  twite_pool_free(t->pool);
  t->pool = NULL;
  return TWITE_OK;
}

static twite_status open_trainer(const char *path, tw_mapping memory,
                                 const twite_train_options *options, twite_trainer **result,
                                 twite_error *error) {
  twite_error own; // The readers need one.
  *result = NULL;
  twite_trainer *t = tw_system_allocator.allocate(NULL, sizeof *t, TW_ALIGNMENT);
  if (!t) return tw_no_memory(error);
  *t = (twite_trainer){.region.heap = &t->heap, .source.region.heap = &t->heap};
  tw_heap_init(&t->heap, NULL, 0);
  const uint64_t mode = tw_float_mode_enter();
  const twite_status status =
      tw_heap_explain(&t->heap, init(t, path, memory, options, error ? error : &own), error);
  tw_float_mode_restore(mode);
  if (status)
    twite_trainer_free(t);
  else
    *result = t;
  return status;
}

twite_status twite_trainer_open(const char *path, const twite_train_options *options,
                                twite_trainer **trainer, twite_error *error) {
  return open_trainer(path ? path : "", (tw_mapping){0}, options, trainer, error);
}

twite_status twite_trainer_open_memory(const void *bytes, size_t size,
                                       const twite_train_options *options, twite_trainer **trainer,
                                       twite_error *error) {
  return open_trainer(NULL, (tw_mapping){bytes, bytes ? size : 0}, options, trainer, error);
}

void twite_trainer_free(twite_trainer *t) {
  if (!t) return;
  tr_program_free(&t->learning);
  tr_program_free(&t->scoring);
  twite_pool_free(t->pool);
  twite_model_free(t->described);
  tr_source_close(&t->source);
  tw_region_free(&t->features.region);
  tw_region_free(&t->region);
  tw_system_allocator.release(NULL, t, sizeof *t);
}

const twite_model *twite_trainer_model(const twite_trainer *trainer) { return trainer->described; }
uint64_t twite_trainer_steps(const twite_trainer *trainer) { return trainer->steps; }

// ---- Steps

typedef enum part { SCORES, ACCUMULATES = 1, APPLIES = 2 } part;

static twite_status learn(twite_trainer *t, const twite_batch *batch, unsigned parts,
                          twite_score *score, twite_error *error) {
  if (parts & ACCUMULATES) {
    t->updates_at_once = parts & APPLIES && !t->batches_held && t->options.clip_norm == 0 &&
                         t->learning.examples <= t->learning.chunk;
    TW_TRY(tr_run_batch(&t->learning, &t->features, batch, score, error));
    t->batches_held++;
  }
  if (!(parts & APPLIES)) return TWITE_OK;
  if (!t->batches_held)
    return tw_fail(error, TWITE_INVALID, "no gradients are held: accumulate a batch first");
  TW_TRY(tr_apply_gradients(t, error));
  t->steps++;
  return TWITE_OK;
}

static twite_status work(twite_trainer *t, const twite_batch *batch, unsigned parts,
                         twite_score *score, twite_error *error) {
  if (!t->pool) TW_TRY(start_threads(t, error));
  if (parts != APPLIES) TW_TRY(tr_program_fit(t, parts ? &t->learning : &t->scoring, batch, error));
  if (parts == SCORES) return tr_run_batch(&t->scoring, &t->features, batch, score, error);
  const twite_status status = learn(t, batch, parts, score, error);
  if (status || parts & APPLIES) tr_forget_gradients(t);
  return status;
}

static twite_status call(twite_trainer *t, const twite_batch *batch, unsigned parts,
                         twite_score *score, twite_error *error) {
  twite_error own;
  twite_score unwanted;
  const uint64_t mode = tw_float_mode_enter();
  const twite_status status =
      work(t, batch, parts, score ? score : &unwanted, error ? error : &own);
  tw_float_mode_restore(mode);
  return tw_heap_explain(&t->heap, status, error);
}

twite_status twite_trainer_step(twite_trainer *trainer, const twite_batch *batch,
                                twite_score *score, twite_error *error) {
  return call(trainer, batch, ACCUMULATES | APPLIES, score, error);
}

twite_status twite_trainer_accumulate(twite_trainer *trainer, const twite_batch *batch,
                                      twite_score *score, twite_error *error) {
  return call(trainer, batch, ACCUMULATES, score, error);
}

twite_status twite_trainer_apply(twite_trainer *trainer, twite_error *error) {
  return call(trainer, NULL, APPLIES, NULL, error);
}

twite_status twite_trainer_evaluate(twite_trainer *trainer, const twite_batch *batch,
                                    twite_score *score, twite_error *error) {
  return call(trainer, batch, SCORES, score, error);
}
