// Each input goes to every small parser: .npy, labels, an nnpackage's manifest and its zip, the
// files that are packed in a TFLite model, and the delegates' cache.
#include "../fuzz.h"

#include "labels.h"
#include "npy.h"
#include "runtime/delegate/host.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <twite/media.h>
#include <twite/package.h>

static void read_array(const char *path) {
  array values;
  if (npy_read(path, &values)) touch(values.data, array_bytes(&values));
  free(values.data);
}

static void read_labels(const char *path) {
  labels list = {0};
  if (labels_read(path, &list)) labels_fit(&list, 3);
  for (size_t i = 0; i < list.count; i++)
    if (list.names[i]) touch(list.names[i], strlen(list.names[i]) + 1);
  labels_free(&list);
}

static void read_packed_labels(const char *path) {
  twite_model *model;
  if (twite_model_open(path, NULL, &model, NULL)) return;
  char *text;
  size_t size;
  if (twite_model_packed_file(model, "labels", 1 << 20, &text, &size, NULL) == TWITE_OK)
    touch(text, size + 1);
  free(text);
  twite_model_free(model);
}

static void run_package(const char *path) {
  twite_error error;
  twite_package *package;
  twite_pipeline *pipeline;
  const twite_session_options options = {.size = sizeof options, .threads = 1};
  if (!twite_is_package(path) || twite_package_open(path, NULL, &package, &error)) return;
  if (twite_pipeline_create(package, &options, &pipeline, &error) == TWITE_OK)
    (void)twite_pipeline_run(pipeline, &error);
  twite_pipeline_free(pipeline);
  twite_package_free(package);
}

static twite_status compile(void *context, const twite_partition *partition,
                            const twite_cache *cache, void **result, twite_error *error) {
  (void)partition, (void)result, (void)error;
  if (context) cache->store(cache, "program", 8);
  touch(cache->bytes, cache->size);
  return TWITE_OK;
}

static void ignore(void *context, twite_log_level level, const char *text) {
  (void)context, (void)level, (void)text;
}

static void use_cache(bool stores) {
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  tw_host host = {.heap = &heap,
                  .asked.cache_folder = own_folder(),
                  .setup.log = ignore,
                  .delegate = {.name = "stand-in", .compile = compile},
                  .device = {.name = "", .kind = "", .driver = ""}};
  host.context = stores ? &host : NULL;
  twite_error error;
  (void)tw_compile(&host, &(twite_partition){0}, &(tw_program){0}, &error);
}

// Puts the models "a" and "b" in the folder, and gives the name of the cache's one file.
static const char *furnish_folder(void) {
  static char name[PATH_MAX];
  if (*name) return name;
  static const char negation[] = "\10\10\102\2\20\15\72\35\12\13\12\1x\22\1y\42\3Neg"
                                 "\132\11\12\1x\22\4\12\2\10\1\142\3\12\1y";
  place_file("a", negation, sizeof negation - 1);
  place_file("b", negation, sizeof negation - 1);
  use_cache(true);
  glob_t found;
  (void)snprintf(name, sizeof name, "%s/*.program", own_folder());
  if (glob(name, 0, NULL, &found)) abort();
  (void)snprintf(name, sizeof name, "%s", strrchr(found.gl_pathv[0], '/') + 1);
  globfree(&found);
  return name;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  place_file(furnish_folder(), bytes, size);
  use_cache(false);
  const char *path = place_file("metadata/MANIFEST", bytes, size);
  read_array(path);
  read_labels(path);
  read_packed_labels(path);
  run_package(path);
  run_package(own_folder());
  return 0;
}
