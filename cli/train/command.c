// `twite train`: fine-tunes a model on a folder of classes.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../failure.h"
#include "../text.h"
#include "job.h"

enum { DEFAULT_EPOCHS = 10, DEFAULT_BATCH = 16 };

// ---- Before training

// Only its input is used, so no weights are packed for it.
static bool open_model(runner *model, const request *asked) {
  if (twite_is_package(asked->model))
    return fail("%s is a package or a folder: name a model's own file", asked->model);
  request unpacked = *asked;
  unpacked.reference = true;
  unpacked.threads = 1;
  if (!runner_open(model, &unpacked)) return false;
  const size_t inputs = runner_end_count(model, false);
  if (inputs != 1)
    return fail("%s takes %zu inputs, and an example is one file; twite/train.h and twite.train "
                "take any number",
                asked->model, inputs);
  const twite_tensor *input = runner_end(model, false, 0);
  if (twite_tensor_container(input, NULL) || twite_tensor_type(input) == TWITE_STRING)
    return fail("%s takes %s, and not plain numbers", asked->model, describe_declared(input).text);
  return runner_end(model, true, 0) || fail("%s has no output", asked->model);
}

static bool has_own_settings(const twite_model *model) {
  const twite_metadata *entry;
  for (size_t i = 0; (entry = twite_model_metadata(model, i)); i++)
    if (strcmp(entry->key, "CIRCLE_TRAINING") == 0) break;
  return entry && strcmp(twite_model_format(model), "circle") == 0;
}

// What is left at zero here comes from the file's settings, or else from the library's defaults.
static twite_train_options options_for(const job *j, bool has_settings) {
  const training_flags *f = j->flags;
  twite_train_options o = {.size = sizeof o,
                           .loss = TWITE_CROSS_ENTROPY,
                           .optimizer = f->optimizer,
                           .learning_rate = f->learning_rate,
                           .momentum = f->momentum,
                           .weight_decay = f->weight_decay,
                           .clip_norm = f->clip_norm,
                           .last_layers = f->layers,
                           .classes = f->same_classes ? 0 : j->classes.count,
                           .seed = j->asked->seed,
                           .threads = (size_t)j->asked->threads,
                           // Never none, which would round the sums otherwise.
                           .feature_cache = f->cache_bytes / 4 + 1,
                           .batch_size = f->batch_size,
                           .epochs = f->epochs};
  if (!o.last_layers && !(has_settings && f->same_classes)) o.last_layers = 1;
  if (!o.optimizer && !has_settings) o.optimizer = TWITE_ADAM;
  return o;
}

static bool open_trainer(job *j, const runner *model) {
  const twite_train_options options = options_for(j, has_own_settings(model->model));
  twite_error error;
  return !twite_trainer_open(j->asked->model, &options, &j->trainer, &error) ||
         runner_fail(model, &error);
}

// A new layer has two tensors, its weights and its bias.
static bool trains_old_weights(const job *j) {
  return j->flags->same_classes || twite_trainer_tensor(j->trainer, 2);
}

// Old weights forget what they know at the usual rate. A new layer has as far to go whether its
// steps are many or few, and each of Adam's is about as long as the rate.
static double default_rate(const job *j) {
  const twite_train_options *o = twite_trainer_options(j->trainer);
  if (trains_old_weights(j)) return o->learning_rate / 10;
  if (o->optimizer == TWITE_SGD) return o->learning_rate;
  return fmin(fmax(0.25 / (double)j->steps_in_epoch, 0.001), 0.01);
}

// Once the examples have been counted.
static void plan_steps(job *j, const runner *model) {
  const twite_train_options *o = twite_trainer_options(j->trainer);
  const size_t count = j->all.training.count;
  j->epochs = o->epochs ? o->epochs : DEFAULT_EPOCHS;
  j->batch_size = o->batch_size ? o->batch_size : DEFAULT_BATCH;
  if (j->batch_size > count) j->batch_size = count;
  j->steps_in_epoch = (count + j->batch_size - 1) / j->batch_size;
  if (j->flags->learning_rate == 0 && !has_own_settings(model->model))
    (void)twite_trainer_set_learning_rate(j->trainer, default_rate(j), NULL);
  if (j->flags->layers > 1 && !trains_old_weights(j))
    fail("note: only the new layer is trained, as the others have no float weights");
}

static bool resume(const job *j) {
  if (!check_record(j) || !load_checkpoint(j)) return false;
  const uint64_t steps = twite_trainer_steps(j->trainer), each = j->steps_in_epoch;
  return steps <= j->epochs * each ||
         fail("%s has reached epoch %zu, and --epochs is %zu", j->checkpoint,
              (size_t)((steps + each - 1) / each), j->epochs);
}

// The quick checks come first. Nothing is written.
static bool get_ready(job *j, runner *model) {
  if (!open_model(model, j->asked) || !classes_find(&j->classes, j->flags->folder) ||
      !check_files(j, model) ||
      !(j->flags->same_classes ? classes_label_as_model(&j->classes, model, j->asked)
                               : classes_label_anew(&j->classes)) ||
      !open_trainer(j, model) ||
      !examples_read(&j->all, &j->classes, model, j->asked,
                     twite_trainer_options(j->trainer)->threads))
    return false;
  plan_steps(j, model);
  return !j->flags->resume || resume(j);
}

// ---- After it

static bool has_checkpoint(const job *j) { return access(j->checkpoint, F_OK) == 0; }

// Gives whether the tuned model was saved.
static bool keep_last_good(const job *j) {
  static const char advice[] = "try a lower --learning-rate, or --clip-norm";
  if (!has_checkpoint(j))
    return fail("training diverged in its first epoch, so nothing is saved; %s", advice);
  if (!load_checkpoint(j) || !save_tuned(j)) return false;
  const uint64_t steps = twite_trainer_steps(j->trainer), each = j->steps_in_epoch;
  fail("training diverged, so %s has the last good weights, from %s epoch %zu; %s", j->flags->out,
       steps % each ? "within" : "the end of", (size_t)((steps + each - 1) / each), advice);
  return true;
}

static bool conclude(const job *j, ending how) {
  const bool is_saved = how == FINISHED ? save_tuned(j) : how == DIVERGED && keep_last_good(j);
  if (how == FINISHED && !is_saved) how = FAILED;
  // After a failure within a step, the last checkpoint stands.
  const bool is_between_steps = how == INTERRUPTED || twite_trainer_steps(j->trainer) ==
                                                          (uint64_t)j->epochs * j->steps_in_epoch;
  if (!is_saved && how != DIVERGED && is_between_steps) (void)save_checkpoint(j);
  if (is_saved || !has_checkpoint(j))
    remove_checkpoint(j);
  else
    fail("stopped; the same command with --resume goes on from %s", j->checkpoint);
  report_end(j, how, is_saved);
  return how == FINISHED;
}

bool train_command(const request *asked, runner *model) {
  job j = {asked, asked->training};
  bool done = get_ready(&j, model);
  if (done) {
    defer_signals();
    done = j.flags->resume || save_record(&j);
  }
  if (done) {
    report_start(&j);
    done = conclude(&j, run_epochs(&j));
  }
  cJSON_Delete(j.report);
  twite_trainer_free(j.trainer);
  examples_free(&j.all);
  classes_free(&j.classes);
  free(j.labels);
  free(j.checkpoint);
  free(j.record);
  obey_signal();
  return done;
}
