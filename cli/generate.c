// `twite bench FOLDER --prompt-tokens N --new-tokens N`: how fast a language model reads and
// writes.
#include <stdlib.h>
#include <string.h>
#include <twite/generate.h>
#include <unistd.h>

#include "clock.h"
#include "failure.h"
#include "json.h"
#include "text.h"
#include "timing.h"

enum { USUAL_PROMPT = 128, USUAL_NEW = 64, PROFILED_PIECE = 128, TIMED_MS = 1000 };
enum { ENCODE, PROMPT, DECODE, PHASES };

// The steps of a phase that have one operator and one kernel.
typedef struct group {
  int phase;
  const char *op, *kernel;
  double ms;
} group;

typedef struct trial {
  twite_generator *generator;
  const twite_generator_info *info;
  int32_t *prompt;
  float *silence;         // The features, for a model that has an encoder.
  size_t amounts[PHASES]; // Sounds, tokens of the prompt, and new ones.
  size_t runs;
  double open_ms, best_ms[PHASES];
  group *groups; // If it profiles. Their times are summed over the runs.
  size_t group_count;
  bool profiles;
} trial;

static group *group_of(trial *t, int phase, const twite_step *step) {
  for (group *g = t->groups; g != t->groups + t->group_count; g++)
    if (g->phase == phase && strcmp(g->op, step->op) == 0 && strcmp(g->kernel, step->kernel) == 0)
      return g;
  t->groups = must(realloc(t->groups, (t->group_count + 1) * sizeof *t->groups));
  t->groups[t->group_count] = (group){.phase = phase, .op = step->op, .kernel = step->kernel};
  return &t->groups[t->group_count++];
}

// A new plan has new steps, so their times cannot be read at the end. This adds the last pass of
// each that has run since `start_ms`. A call of a subgraph would count its steps again.
static void tally_steps(trial *t, int phase, double start_ms) {
  const twite_session *session = phase == ENCODE ? t->info->encoder : t->info->decoder;
  twite_step step = {.size = sizeof step};
  for (size_t i = 0; t->profiles && twite_session_step(session, i, &step); i++) {
    if ((double)step.started / 1e6 >= start_ms && strcmp(step.op, "If") != 0)
      group_of(t, phase, &step)->ms += (double)(step.ended - step.started) / 1e6;
  }
}

// A phase goes in parts: a new token each, or for the profile, as much as one run takes of a
// prompt.
static twite_status run_part(const trial *t, int phase, size_t *done, twite_error *error) {
  twite_generator *g = t->generator;
  if (phase == PROMPT) {
    const size_t first = *done, left = t->amounts[PROMPT] - first;
    *done += t->profiles && left > PROFILED_PIECE ? PROFILED_PIECE : left;
    return twite_generator_feed(g, t->prompt + first, *done - first, error);
  }
  ++*done;
  if (phase == ENCODE)
    return twite_generator_encode(g, t->silence, t->info->bins * t->info->frames, error);
  int32_t token; // An end token does not stop it.
  const float *logits;
  const twite_status status = twite_generator_next(g, &token, NULL, error);
  return status ? status : twite_generator_logits(g, &logits, error);
}

static twite_status run_once(trial *t, twite_error *error) {
  twite_status status = twite_generator_reset(t->generator, error);
  for (int phase = 0; phase < PHASES; phase++) {
    double ms = 0;
    for (size_t done = 0; !status && done < t->amounts[phase];) {
      const double start = now_ms();
      status = run_part(t, phase, &done, error);
      ms += now_ms() - start;
      tally_steps(t, phase, start);
    }
    if (!t->runs || ms < t->best_ms[phase]) t->best_ms[phase] = ms;
  }
  t->runs++;
  return status;
}

static bool measure(const request *asked, trial *t) {
  const twite_model_options model = {.size = sizeof model,
                                     .memory_limit = asked->memory_limit,
                                     .reference = asked->reference,
                                     .cache_folder = asked->cache,
                                     .precision = asked->in_float16 ? TWITE_F16 : TWITE_F32};
  const twite_session_options session = session_options_of(asked);
  const twite_generator_options options = {
      .size = sizeof options, .model = &model, .session = &session};
  twite_error error;
  const double start = now_ms();
  if (twite_generator_open(asked->model, &options, &t->generator, &error))
    return fail("%s", error.message);
  t->open_ms = now_ms() - start;
  t->info = twite_generator_describe(t->generator);
  if (t->amounts[PROMPT] + t->amounts[DECODE] > t->info->context)
    return fail("%s: a prompt of %zu tokens and %zu new ones are beyond its context, %zu",
                asked->model, t->amounts[PROMPT], t->amounts[DECODE], t->info->context);
  t->amounts[ENCODE] = t->info->encoder != NULL;
  t->prompt = must_allocate(t->amounts[PROMPT], sizeof *t->prompt);
  for (size_t i = 0; i < t->amounts[PROMPT]; i++)
    t->prompt[i] = (int32_t)((i + 1) * UINT64_C(7919) % t->info->vocabulary);
  t->silence = must_allocate(t->info->bins * t->info->frames + 1, sizeof *t->silence);
  for (const double until = now_ms() + TIMED_MS; !t->runs || now_ms() < until;)
    if (run_once(t, &error)) return fail("%s: %s", asked->model, error.message);
  return true;
}

static double rate(const trial *t, int phase) {
  return (double)t->amounts[phase] / t->best_ms[phase] * 1e3;
}

static const char *const PHASE_NAMES[] = {"encode", "prompt", "decode"};

static void print_json(const trial *t) {
  cJSON *root = json_begin();
  cJSON_AddNumberToObject(root, "prompt_tokens_per_s", rate(t, PROMPT));
  cJSON_AddNumberToObject(root, "decode_tokens_per_s", rate(t, DECODE));
  cJSON_AddNumberToObject(root, "prompt_tokens", (double)t->amounts[PROMPT]);
  cJSON_AddNumberToObject(root, "new_tokens", (double)t->amounts[DECODE]);
  if (t->info->encoder) cJSON_AddNumberToObject(root, "encode_ms", t->best_ms[ENCODE]);
  cJSON_AddNumberToObject(root, "open_ms", t->open_ms);
  cJSON_AddNumberToObject(root, "peak_rss_bytes", (double)peak_rss_bytes());
  json_add_text(root, "isa", twite_model_isa(t->info->decoder_model));
  cJSON_AddNumberToObject(root, "threads", (double)twite_session_threads(t->info->decoder));
  cJSON_AddNumberToObject(root, "runs", (double)t->runs);
  cJSON *groups = t->profiles ? cJSON_AddArrayToObject(root, "kernels") : NULL;
  for (size_t i = 0; t->groups && i < t->group_count; i++) {
    cJSON *item = json_append_object(groups);
    json_add_text(item, "phase", PHASE_NAMES[t->groups[i].phase]);
    json_add_text(item, "op", t->groups[i].op);
    json_add_text(item, "kernel", t->groups[i].kernel);
    cJSON_AddNumberToObject(item, "ms", t->groups[i].ms / (double)t->runs);
  }
  json_print_and_free(root);
}

static void print_text(const trial *t) {
  if (t->profiles) printf("%-7s %10s  %-26s %s\n", "phase", "ms", "kernel", "operator");
  for (size_t i = 0; t->groups && i < t->group_count; i++) {
    const group *g = &t->groups[i];
    printf("%-7s %10.3f  %-26s ", PHASE_NAMES[g->phase], g->ms / (double)t->runs, g->kernel);
    print_escaped(stdout, g->op);
    fputs(i + 1 < t->group_count ? "\n" : "\n\n", stdout);
  }
  const size_t threads = twite_session_threads(t->info->decoder);
  if (t->info->encoder) printf("encoder       %.1f ms\n", t->best_ms[ENCODE]);
  printf("prompt        %.1f tokens/s, for %zu\n", rate(t, PROMPT), t->amounts[PROMPT]);
  printf("decoding      %.1f tokens/s, for %zu more\n", rate(t, DECODE), t->amounts[DECODE]);
  printf("opening       %.1f ms\n", t->open_ms);
  printf("peak memory   %.2f MB\n", (double)peak_rss_bytes() / 1e6);
  printf("runs on       %s, %zu thread%s; the best of %zu run%s\n",
         twite_model_isa(t->info->decoder_model), threads, plural(threads), t->runs,
         plural(t->runs));
}

// By phase, and then the slowest first.
static int compare_groups(const void *first, const void *second) {
  const group *a = first, *b = second;
  return a->phase != b->phase ? a->phase - b->phase : (a->ms < b->ms) - (a->ms > b->ms);
}

static bool holds(const char *folder, const char *name) {
  char *path = formatted("%s/%s", folder, name);
  const bool is_there = access(path, F_OK) == 0;
  free(path);
  return is_there;
}

bool asks_for_generation(const request *asked) {
  if (asked->prompt_tokens || asked->new_tokens) return true;
  return (holds(asked->model, "genai_config.json") || holds(asked->model, "config.json")) &&
         !holds(asked->model, "metadata/MANIFEST");
}

bool bench_generation(const request *asked) {
  trial t = {.amounts[PROMPT] = asked->prompt_tokens ? (size_t)asked->prompt_tokens : USUAL_PROMPT,
             .amounts[DECODE] = asked->new_tokens ? (size_t)asked->new_tokens : USUAL_NEW,
             .profiles = asked->profile};
  const bool is_measured = measure(asked, &t);
  if (t.groups) qsort(t.groups, t.group_count, sizeof *t.groups, compare_groups);
  if (is_measured) (asked->json ? print_json : print_text)(&t);
  twite_generator_free(t.generator);
  free(t.prompt);
  free(t.silence);
  free(t.groups);
  return is_measured;
}
