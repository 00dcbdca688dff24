// What a checkpoint was trained on, and how. The library's file has only the model's identity.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../failure.h"
#include "../outputs.h"
#include "../reading.h"
#include "job.h"
#include "mix.h"

enum { VERSION = 1, MOST_BYTES = 1 << 26 };

// As text, since a number in JSON has only 53 bits.
static void add_integer(cJSON *object, const char *key, uint64_t value) {
  char text[24];
  snprintf(text, sizeof text, "%" PRIu64, value);
  cJSON_AddStringToObject(object, key, text);
}

// Each key is its flag's name, with "_" for "-".
cJSON *describe_settings(const job *j) {
  const twite_train_options *o = twite_trainer_options(j->trainer);
  cJSON *settings = json_begin();
  cJSON_AddBoolToObject(settings, "same_classes", j->flags->same_classes);
  if (o->last_layers == SIZE_MAX || !o->last_layers)
    cJSON_AddStringToObject(settings, "layers", o->last_layers ? "all" : "the file's");
  else
    cJSON_AddNumberToObject(settings, "layers", (double)o->last_layers);
  cJSON_AddNumberToObject(settings, "held_out", j->flags->held_out);
  cJSON_AddNumberToObject(settings, "batch_size", (double)j->batch_size);
  cJSON_AddStringToObject(settings, "optimizer", optimizer_name(o->optimizer));
  cJSON_AddNumberToObject(settings, "learning_rate", o->learning_rate);
  cJSON_AddNumberToObject(settings, "momentum", o->momentum);
  cJSON_AddNumberToObject(settings, "weight_decay", o->weight_decay);
  cJSON_AddNumberToObject(settings, "clip_norm", o->clip_norm);
  add_integer(settings, "seed", o->seed);
  return settings;
}

// A digest is of the prepared values, so the folder may be moved or copied.
static cJSON *describe_run(const job *j) {
  cJSON *record = json_begin();
  cJSON_AddNumberToObject(record, "version", VERSION);
  cJSON_AddItemToObject(record, "settings", describe_settings(j));
  cJSON *list = cJSON_AddArrayToObject(record, "classes");
  const example *next = j->all.items;
  for (const example_class *c = j->classes.items; c < j->classes.items + j->classes.count; c++) {
    uint64_t digest = mix_bytes((uint64_t)c->label, c->name, strlen(c->name));
    for (size_t i = 0; i < c->files.count; i++) digest = mix(digest, next++->digest);
    cJSON *item = json_append_object(list);
    json_add_text(item, "label", c->name);
    cJSON_AddNumberToObject(item, "examples", (double)c->files.count);
    add_integer(item, "digest", digest);
  }
  return record;
}

bool save_record(const job *j) {
  cJSON *record = describe_run(j);
  draft text;
  json_print(draft_begin(&text), record, true);
  cJSON_Delete(record);
  return draft_save(&text, j->record);
}

static bool refuse_setting(const job *j, const cJSON *before, const cJSON *now) {
  char *flag = must(strdup(now->string)), *is = must(cJSON_PrintUnformatted(now));
  char *was = before ? must(cJSON_PrintUnformatted(before)) : NULL;
  for (char *c = flag; (c = strchr(c, '_'));) *c = '-';
  fail("cannot resume from %s: --%s was %s, and is now %s", j->checkpoint, flag,
       was ? was : "unknown", is);
  free(flag);
  free(was);
  free(is);
  return false;
}

static bool compare_settings(const job *j, const cJSON *before, const cJSON *now) {
  const cJSON *setting;
  cJSON_ArrayForEach(setting, now) {
    const cJSON *old = cJSON_GetObjectItem(before, setting->string);
    if (!cJSON_Compare(old, setting, true)) return refuse_setting(j, old, setting);
  }
  return true;
}

static bool compare_classes(const job *j, const cJSON *before, const cJSON *now) {
  const cJSON *old = before ? before->child : NULL, *item = now->child;
  for (; old && item && cJSON_Compare(old, item, true); old = old->next) item = item->next;
  if (!old && !item) return true;
  if (!old || !item || strcmp(text_in(old, "label"), text_in(item, "label")) != 0)
    return fail("cannot resume from %s: the classes in %s have changed, at \"%s\"", j->checkpoint,
                j->flags->folder, text_in(item ? item : old, "label"));
  if (number_in(old, "examples") != number_in(item, "examples"))
    return fail("cannot resume from %s: the class \"%s\" had %.0f files, and now has %.0f",
                j->checkpoint, text_in(item, "label"), number_in(old, "examples"),
                number_in(item, "examples"));
  return fail("cannot resume from %s: the files of the class \"%s\" have changed, or one of "
              "--mean, --std, --fit, --bgr, --sample-rate, --shape and --labels has",
              j->checkpoint, text_in(item, "label"));
}

bool check_record(const job *j) {
  size_t size;
  char *text = read_file(j->record, MOST_BYTES, &size);
  if (!text) return false;
  cJSON *now = describe_run(j), *before = cJSON_ParseWithLength(text, size);
  const bool sound = (number_in(before, "version") == VERSION ||
                      fail("%s is damaged, or of a later version", j->record)) &&
                     compare_settings(j, cJSON_GetObjectItem(before, "settings"),
                                      cJSON_GetObjectItem(now, "settings")) &&
                     compare_classes(j, cJSON_GetObjectItem(before, "classes"),
                                     cJSON_GetObjectItem(now, "classes"));
  cJSON_Delete(before);
  cJSON_Delete(now);
  free(text);
  return sound;
}
