// The environment, and the options of sessions. Twite keeps no log.
#include "objects.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *ort_setting(const setting *list, const char *key) {
  while (list && strcmp(list->key, key) != 0) list = list->next;
  return list ? list->value : NULL;
}

OrtStatus *ort_set(setting **list, const char *key, const char *value) {
  if (!key || !*key || !value) return REFUSE("a setting needs a key and a value");
  const size_t key_size = strlen(key) + 1, value_size = strlen(value) + 1;
  setting *made = malloc(sizeof *made + key_size + value_size);
  if (!made) return ort_no_memory();
  memcpy(made->key, key, key_size);
  made->value = memcpy(made->key + key_size, value, value_size);
  while (*list && strcmp((*list)->key, key) != 0) list = &(*list)->next;
  made->next = *list ? (*list)->next : NULL;
  free(*list);
  *list = made;
  return NULL;
}

void ort_free_settings(setting *list) {
  for (setting *next; list; list = next) {
    next = list->next;
    free(list);
  }
}

static OrtStatus *copy_settings(setting **to, const setting *from) {
  for (; from; from = from->next) ORT_TRY(ort_set(to, from->key, from->value));
  return NULL;
}

OrtStatus *ort_CreateThreadingOptions(OrtThreadingOptions **options) {
  *options = calloc(1, sizeof **options);
  return *options ? NULL : ort_no_memory();
}

void ort_ReleaseThreadingOptions(OrtThreadingOptions *options) { free(options); }

OrtStatus *ort_SetGlobalIntraOpNumThreads(OrtThreadingOptions *options, int threads) {
  options->threads = threads > 0 ? (size_t)threads : 0;
  return NULL;
}

OrtStatus *ort_SetGlobalSpinControl(OrtThreadingOptions *options, int may_spin) {
  options->never_spins = !may_spin;
  return NULL;
}

OrtStatus *ort_CreateEnvWithGlobalThreadPools(OrtLoggingLevel level, const char *id,
                                              const OrtThreadingOptions *threading, OrtEnv **env) {
  (void)level, (void)id;
  *env = calloc(1, sizeof **env);
  if (!*env) return ort_no_memory();
  if (threading) (*env)->threading = *threading;
  return NULL;
}

OrtStatus *ort_CreateEnv(OrtLoggingLevel level, const char *id, OrtEnv **env) {
  return ort_CreateEnvWithGlobalThreadPools(level, id, NULL, env);
}

OrtStatus *ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(OrtLoggingFunction logger,
                                                             void *context, OrtLoggingLevel level,
                                                             const char *id,
                                                             const OrtThreadingOptions *threading,
                                                             OrtEnv **env) {
  (void)logger, (void)context;
  return ort_CreateEnvWithGlobalThreadPools(level, id, threading, env);
}

OrtStatus *ort_CreateEnvWithCustomLogger(OrtLoggingFunction logger, void *context,
                                         OrtLoggingLevel level, const char *id, OrtEnv **env) {
  return ort_CreateEnvWithCustomLoggerAndGlobalThreadPools(logger, context, level, id, NULL, env);
}

void ort_ReleaseEnv(OrtEnv *env) { free(env); }

OrtStatus *ort_CreateSessionOptions(OrtSessionOptions **options) {
  *options = calloc(1, sizeof **options);
  return *options ? NULL : ort_no_memory();
}

void ort_ReleaseSessionOptions(OrtSessionOptions *options) {
  if (!options) return;
  ort_free_settings(options->entries);
  ort_free_settings(options->named);
  ort_free_settings(options->denoted);
  free(options);
}

OrtStatus *ort_CloneSessionOptions(const OrtSessionOptions *options, OrtSessionOptions **clone) {
  OrtSessionOptions *made = malloc(sizeof *made);
  if (!made) return ort_no_memory();
  *made = *options;
  made->entries = made->named = made->denoted = NULL;
  OrtStatus *status = copy_settings(&made->entries, options->entries);
  if (!status) status = copy_settings(&made->named, options->named);
  if (!status) status = copy_settings(&made->denoted, options->denoted);
  if (status)
    ort_ReleaseSessionOptions(made);
  else
    *clone = made;
  return status;
}

OrtStatus *ort_SetIntraOpNumThreads(OrtSessionOptions *options, int threads) {
  options->threads = threads > 0 ? (size_t)threads : 0;
  return NULL;
}

OrtStatus *ort_DisablePerSessionThreads(OrtSessionOptions *options) {
  options->has_global_threads = true;
  return NULL;
}

static OrtStatus *set_extent(setting **list, const char *key, int64_t extent) {
  if (extent < 0) return REFUSE("a dimension cannot be %" PRId64, extent);
  char digits[24];
  (void)snprintf(digits, sizeof digits, "%" PRId64, extent);
  return ort_set(list, key, digits);
}

OrtStatus *ort_AddFreeDimensionOverrideByName(OrtSessionOptions *options, const char *name,
                                              int64_t extent) {
  return set_extent(&options->named, name, extent);
}

OrtStatus *ort_AddFreeDimensionOverride(OrtSessionOptions *options, const char *denotation,
                                        int64_t extent) {
  return set_extent(&options->denoted, denotation, extent);
}

OrtStatus *ort_AddSessionConfigEntry(OrtSessionOptions *options, const char *key,
                                     const char *value) {
  return ort_set(&options->entries, key, value);
}

OrtStatus *ort_HasSessionConfigEntry(const OrtSessionOptions *options, const char *key, int *has) {
  *has = ort_setting(options->entries, key) != NULL;
  return NULL;
}

OrtStatus *ort_GetSessionConfigEntry(const OrtSessionOptions *options, const char *key, char *value,
                                     size_t *size) {
  const char *found = ort_setting(options->entries, key);
  if (!found) return REFUSE("the options have no entry \"%.200s\"", key);
  const size_t room = value ? *size : 0;
  *size = strlen(found) + 1;
  if (!value) return NULL;
  if (room < *size) return REFUSE("the entry takes %zu bytes, not %zu", *size, room);
  memcpy(value, found, *size);
  return NULL;
}
