// What training prints: a table that grows by a line for each epoch, or JSON at the end.
#include <stdlib.h>
#include <string.h>

#include "../failure.h"
#include "../flags.h"
#include "../outputs.h"
#include "../text.h"
#include "job.h"

static size_t count_weights(const twite_trainer *trainer) {
  size_t total = 0;
  const twite_tensor *tensor;
  for (size_t i = 0; (tensor = twite_trainer_tensor(trainer, i)); i++) {
    size_t count = 1;
    for (size_t axis = 0; axis < twite_tensor_rank(tensor); axis++)
      count *= (size_t)twite_tensor_dims(tensor)[axis];
    total += count;
  }
  return total;
}

static void add_classes(const job *j) {
  cJSON *list = cJSON_AddArrayToObject(j->report, "classes");
  for (const example_class *c = j->classes.items; c < j->classes.items + j->classes.count; c++) {
    const size_t held_out = count_held_out(c->files.count, j->flags->held_out);
    cJSON *item = json_append_object(list);
    cJSON_AddNumberToObject(item, "index", c->label);
    json_add_text(item, "label", c->name);
    cJSON_AddNumberToObject(item, "training", (double)(c->files.count - held_out));
    cJSON_AddNumberToObject(item, "held_out", (double)held_out);
  }
}

void report_start(job *j) {
  const twite_train_options *o = twite_trainer_options(j->trainer);
  const size_t weights = count_weights(j->trainer);
  j->report = json_begin();
  add_classes(j);
  cJSON_AddItemToObject(j->report, "settings", describe_settings(j));
  cJSON_AddNumberToObject(j->report, "trained_weights", (double)weights);
  cJSON_AddArrayToObject(j->report, "epochs");
  if (j->asked->json) return;
  printf("%zu classes: %zu examples to train on, and %zu held out\n", j->classes.count,
         j->all.training.count, j->all.held_out.count);
  printf("Training %zu weights, with %s last layer: %s at %.3g, in batches of %zu\n\n", weights,
         j->flags->same_classes ? "the model's own" : "a new", optimizer_name(o->optimizer),
         o->learning_rate, j->batch_size);
  printf("epoch      loss  accuracy%s  seconds\n",
         j->all.held_out.count ? "  held-out loss  accuracy" : "");
  fflush(stdout);
}

static void add_score(cJSON *epoch, const char *key, twite_score score) {
  cJSON *item = cJSON_AddObjectToObject(epoch, key);
  cJSON_AddNumberToObject(item, "loss", score.loss);
  cJSON_AddNumberToObject(item, "accuracy", score.accuracy);
}

static void print_score(int width, twite_score score) {
  printf(score.loss < 1000 ? "%*.4f %8.1f%%" : "%*.2e %8.1f%%", width, score.loss,
         100 * score.accuracy);
}

void report_epoch(const job *j, size_t epoch, twite_score training, twite_score held_out,
                  double seconds) {
  if (j->asked->json) {
    cJSON *item = json_append_object(cJSON_GetObjectItem(j->report, "epochs"));
    cJSON_AddNumberToObject(item, "epoch", (double)epoch);
    add_score(item, "training", training);
    if (j->all.held_out.count) add_score(item, "held_out", held_out);
    cJSON_AddNumberToObject(item, "seconds", seconds);
    return;
  }
  printf("%5zu", epoch);
  print_score(10, training);
  if (j->all.held_out.count) print_score(15, held_out);
  printf("%9.2f\n", seconds);
  fflush(stdout);
}

// ---- The command that runs the tuned model

// A space, and then the text as one word of a shell's.
static void print_word(FILE *to, const char *text) {
  static const char plain[] =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+.,/:=@";
  const char *quote = text[strspn(text, plain)] ? "'" : "";
  fprintf(to, " %s", quote);
  for (; *text; text++) fprintf(to, *text == '\'' ? "%c\\''" : "%c", *text);
  fputs(quote, to);
}

static void print_path(FILE *to, const char *path) {
  char *word = formatted("%s%s", *path == '-' ? "./" : "", path);
  print_word(to, word);
  free(word);
}

// With more digits where six would give another float.
static void print_channels(FILE *to, const char *flag, const float values[3]) {
  const size_t count = values[0] == values[1] && values[0] == values[2] ? 1 : 3;
  fprintf(to, " %s", flag);
  for (size_t c = 0; c < count; c++) {
    char text[32];
    snprintf(text, sizeof text, "%g", values[c]);
    if ((float)strtod(text, NULL) != values[c]) snprintf(text, sizeof text, "%.9g", values[c]);
    fprintf(to, "%c%s", c ? ',' : ' ', text);
  }
}

// It has the flags that prepared the examples. To be freed.
static char *run_line(const job *j) {
  const request *asked = j->asked;
  draft line;
  FILE *to = draft_begin(&line);
  fputs("twite run", to);
  print_path(to, j->flags->out);
  fputs(" -i", to);
  print_path(to, j->all.items->path);
  fputs(" --labels", to);
  print_path(to, j->labels);
  if (asked->std[0]) print_channels(to, "--mean", asked->mean);
  if (asked->std[0]) print_channels(to, "--std", asked->std);
  if (asked->fit) fprintf(to, " --fit %s", fit_name(asked->fit));
  if (asked->bgr) fputs(" --bgr", to);
  if (asked->sample_rate) fprintf(to, " --sample-rate %d", asked->sample_rate);
  if (asked->shapes) fputs(" --shape", to), print_word(to, asked->shapes[0]);
  return must(fclose(to) ? NULL : line.bytes);
}

void report_end(const job *j, ending how, bool is_saved) {
  static const char *const names[] = {[FINISHED] = "finished",
                                      [INTERRUPTED] = "interrupted",
                                      [DIVERGED] = "diverged",
                                      [FAILED] = "failed"};
  char *line = is_saved ? run_line(j) : NULL;
  if (j->asked->json) {
    cJSON_AddStringToObject(j->report, "status", names[how]);
    if (line) json_add_text(j->report, "model", j->flags->out);
    if (line) json_add_text(j->report, "labels", j->labels);
    if (line) json_add_text(j->report, "run", line);
    json_print(stdout, j->report, true);
  } else if (line) {
    fputs("\nThe tuned model and its labels are saved. To use them:\n  ", stdout);
    print_escaped(stdout, line);
    putchar('\n');
  }
  free(line);
}
