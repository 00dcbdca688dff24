#include "flags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "../failure.h"
#include "../flags.h"

enum { EPOCHS, BATCH, LAYERS, HELD_OUT, OPTIMIZER, RATE, MOMENTUM, DECAY, CLIP, CACHE };
enum { MOST_COUNT = 1000000000 };

static const struct {
  const char *name, *value, *help;
} texts[] = {
    [EPOCHS] = {"epochs", "N", "Passes through the examples (default: 10)"},
    [BATCH] = {"batch-size", "N", "Examples in each step (default: 16)"},
    [LAYERS] = {"layers", "N|all", "How many of the last layers to train (default: 1)"},
    [HELD_OUT] = {"held-out", "SHARE",
                  "The share of each class that is only scored (default: 0.2)"},
    [OPTIMIZER] = {"optimizer", "NAME", "sgd, adam or adamw (default: adam)"},
    [RATE] =
        {"learning-rate", "X",
         "By default 0.001 to 0.01 for a new layer alone, and otherwise 0.0001, or 0.001 for sgd"},
    [MOMENTUM] = {"momentum", "X", "For sgd (default: 0)"},
    [DECAY] = {"weight-decay", "X", "By default 0.01 for adamw, and otherwise 0"},
    [CLIP] = {"clip-norm", "X", "Scale the gradients down to this L2 norm"},
    [CACHE] = {"example-cache", "BYTES",
               "Memory for prepared examples; the rest are decoded each time (default: 1G)"},
};
enum { TEXTS = sizeof texts / sizeof *texts };
_Static_assert(TEXTS + 3 == TRAINING_FLAGS, "the table has three more");

const char *optimizer_name(twite_optimizer optimizer) {
  return optimizer == TWITE_SGD ? "sgd" : optimizer == TWITE_ADAM ? "adam" : "adamw";
}

void training_flags_init(training_flags *f) {
  *f = (training_flags){
      .held_out = 0.2,
      .cache_bytes = 1 << 30,
      .table = {{"out", 'o', POPT_ARG_STRING, &f->out, 0, "The tuned model's file", "TUNED"},
                {"resume", 0, POPT_ARG_NONE, &f->resume, 0, "Go on from TUNED.checkpoint"},
                {"same-classes", 0, POPT_ARG_NONE, &f->same_classes, 0,
                 "Keep the model's last layer; the subfolders are named by its labels"}}};
  for (size_t i = 0; i < TEXTS; i++)
    f->table[3 + i] = (struct poptOption){
        texts[i].name, 0, POPT_ARG_STRING, (void *)&f->texts[i], 0, texts[i].help, texts[i].value};
}

void training_flags_free(training_flags *flags) {
  for (size_t i = 0; i < TEXTS; i++) free(flags->texts[i]);
  free(flags->out);
}

static bool refuse(const training_flags *f, size_t flag, const char *wanted) {
  return fail("--%s takes %s, not \"%s\"", texts[flag].name, wanted, f->texts[flag]);
}

static bool read_count(const training_flags *f, size_t flag, size_t *count) {
  double x;
  if (!f->texts[flag]) return true;
  if (!parse_numbers(f->texts[flag], &x, 1) || x < 1 || x > MOST_COUNT || x != floor(x))
    return refuse(f, flag, flag == LAYERS ? "a count, or all" : "a whole number from 1 to 10^9");
  *count = (size_t)x;
  return true;
}

static bool read_share(const training_flags *f, size_t flag, double *x) {
  return !f->texts[flag] || (parse_numbers(f->texts[flag], x, 1) && *x >= 0 && *x < 1) ||
         refuse(f, flag, "a number that is at least 0 and under 1");
}

static bool read_amount(const training_flags *f, size_t flag, bool may_be_zero, double *x) {
  return !f->texts[flag] ||
         (parse_numbers(f->texts[flag], x, 1) && (*x > 0 || (may_be_zero && *x == 0))) ||
         refuse(f, flag, may_be_zero ? "a number that is at least 0" : "a number above 0");
}

static bool read_optimizer(training_flags *f) {
  if (!f->texts[OPTIMIZER]) return true;
  for (f->optimizer = TWITE_SGD; f->optimizer <= TWITE_ADAMW; f->optimizer++)
    if (strcasecmp(f->texts[OPTIMIZER], optimizer_name(f->optimizer)) == 0) return true;
  return refuse(f, OPTIMIZER, "sgd, adam or adamw");
}

static bool read_values(training_flags *f) {
  if (f->texts[LAYERS] && strcmp(f->texts[LAYERS], "all") == 0) f->layers = SIZE_MAX;
  return read_count(f, EPOCHS, &f->epochs) && read_count(f, BATCH, &f->batch_size) &&
         (f->layers || read_count(f, LAYERS, &f->layers)) &&
         read_share(f, HELD_OUT, &f->held_out) && read_optimizer(f) &&
         read_amount(f, RATE, false, &f->learning_rate) && read_share(f, MOMENTUM, &f->momentum) &&
         read_amount(f, DECAY, true, &f->weight_decay) &&
         read_amount(f, CLIP, false, &f->clip_norm) &&
         (!f->texts[CACHE] || parse_bytes(f->texts[CACHE], &f->cache_bytes) ||
          refuse(f, CACHE, "a number of bytes, such as 500M or 1.5G"));
}

bool training_flags_read(poptContext parser, request *asked) {
  training_flags *f = asked->training;
  f->folder = poptGetArg(parser);
  asked->target = f->out;
  if (!f->folder || !*f->folder || poptPeekArg(parser))
    return fail("name the model, then the folder that has a subfolder for each class");
  if (!f->out || !*f->out) return fail("name the tuned model's file with --out");
  if (asked->labels && !f->same_classes)
    return fail("--labels needs --same-classes; new classes are named by their subfolders");
  if (!read_values(f)) return false;
  if (f->momentum > 0 && f->optimizer != TWITE_SGD) return fail("--momentum needs --optimizer sgd");
  // The library takes a decay of 0 for AdamW's default. Without decay, AdamW is Adam.
  if (f->optimizer == TWITE_ADAMW && f->texts[DECAY] && f->weight_decay == 0)
    f->optimizer = TWITE_ADAM;
  return true;
}
