// What depends on the operating system, as a program meets it through the shared library: paths,
// saving, external data and plug-ins. Its argument is the file of the example's plug-in.
#include "driver.h"
#include "host.h"

#include <string.h>
#include <twite/plugin.h>
#include <twite/save.h>

static twite_error error;
static char root[HOST_PATH];

static twite_piece read_file(const char *path) {
  FILE *file = fopen(path, "rb");
  need(file && fseek(file, 0, SEEK_END) == 0, "open a file");
  const size_t size = (size_t)ftell(file);
  void *bytes = malloc(size);
  need(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, size, 1, file) && fclose(file) == 0,
       "read a file");
  return (twite_piece){bytes, size};
}

static void save(const char *path, twite_piece content) {
  twite_make_folders(path);
  const twite_new_file file = {.path = path, .pieces = {content}, .is_private = true};
  need(!twite_save(&file, 1, &error), error.message);
}

// Removes a file, and the folders between it and the root.
static void remove_up(char *path) {
  for (; strcmp(path, root) != 0; *strrchr(path, '/') = 0) need(host_remove(path), "tidy up");
}

static void need_refusal(const char *path, twite_status status, const char *words) {
  twite_model *model;
  need(twite_model_open(path, NULL, &model, &error) == status && strstr(error.message, words),
       words);
}

static void paths_may_be_long_and_in_any_script(twite_piece demo) {
  char path[HOST_PATH], name[HOST_PATH];
  (void)snprintf(name, sizeof name, "модель 模型 🐦/%0150d/%0150d/é.tflite", 1, 2);
  save(host_join(path, root, name), (twite_piece){"not a model", 11});
  save(path, demo);
  twite_model *model;
  twite_session *session = NULL;
  need(!twite_model_open(path, NULL, &model, &error), error.message);
  twite_destination found;
  need(twite_find_destination(path, &found) && strstr(found.path, "模型 🐦"),
       "find the destination");
  save(path, (twite_piece){"\r\n\x1A", 3}); // An open model no longer needs its file.
  need(!twite_session_create(model, NULL, &session, NULL) && !twite_session_run(session, NULL),
       "run once the file has been replaced");
  twite_session_free(session);
  twite_model_free(model);
  remove_up(path);
}

static void what_is_not_a_file_is_refused(void) {
  char path[HOST_PATH];
  need_refusal(host_join(path, root, "absent"), TWITE_SYSTEM, "No such file");
  need_refusal(root, TWITE_INVALID, "it is a folder");
  twite_model *model;
  need(twite_model_open_descriptor(-1, 0, 0, NULL, &model, NULL) == TWITE_SYSTEM,
       "refuse a descriptor that is not open");
}

static void files_are_saved_whole_or_not_at_all(void) {
  char first[HOST_PATH], second[HOST_PATH];
  const twite_new_file files[] = {{host_join(first, root, "first"), {{"a\n", 2}, {"\x1A\n", 2}}},
                                  {host_join(second, root, "absent/second")}};
  need(twite_save(files, 2, NULL) == TWITE_SYSTEM && !host_list(root, second),
       "leave nothing behind");
  need(!twite_save(files, 1, NULL), "save");
  const twite_piece saved = read_file(first);
  need(saved.size == 4 && memcmp(saved.bytes, "a\n\x1A\n", 4) == 0, "keep the bytes");
  free((void *)saved.bytes);
  need(!twite_save(&(twite_new_file){first, .is_removed = true}, 1, NULL) &&
           !host_list(root, second),
       "remove");
}

// An ONNX model whose output is one float, which lies in the file that these seven bytes name.
#define MODEL_WITH_DATA_IN(name)                                                                   \
  "\x08\x08\x42\x02\x10\x0D" /* IR version 8, operator set 13. */                                  \
  "\x3A\x3E\x0A\x10"         /* The graph, and its node. */                                        \
  "\x0A\x01w\x12\x01y\x22\x08Identity"                                                             \
  "\x2A\x1E\x08\x01\x10\x01\x42\x01w" /* The initialiser. */                                       \
  "\x6A\x13\x0A\x08location\x12\x07" name "\x70\x01"                                               \
  "\x62\x0A\x0A\x01y\x12\x05\x0A\x03\x08\x81\x00" /* The output. */

static void external_data_lies_in_the_models_folder(void) {
  static const char inside[] = MODEL_WITH_DATA_IN("d/é.bn"),
                    outside[] = MODEL_WITH_DATA_IN("..\\w.bn");
  const float value = 2.5F;
  char path[HOST_PATH], data[HOST_PATH];
  save(host_join(data, root, "ü/d/é.bn"), (twite_piece){&value, sizeof value});
  save(host_join(path, root, "ü/model.onnx"), (twite_piece){inside, sizeof inside - 1});
  twite_model *model;
  twite_session *session = NULL;
  need(!twite_model_open(path, NULL, &model, &error) &&
           !twite_session_create(model, NULL, &session, &error) &&
           !twite_session_run(session, &error),
       error.message);
  need(*(const float *)twite_tensor_data(twite_session_output(session, 0)) == value,
       "read the data");
  twite_session_free(session);
  twite_model_free(model);
  save(path, (twite_piece){outside, sizeof outside - 1});
  need_refusal(path, TWITE_INVALID, "outside the model's folder");
  need(host_remove(path), "tidy up");
  remove_up(data);
}

static void count_copy(void *count, const char *name) {
  *(int *)count += strcmp(name, "copy") == 0;
}

static void plug_ins_are_found_by_name_and_by_path(const char *plug_in) {
  const twite_delegate *delegate;
  need(!twite_find_delegate(plug_in, &delegate, &error), error.message);
  need(strcmp(delegate->name, "example") == 0, "load a plug-in by its path");
  need(twite_find_delegate("copy", &delegate, NULL) == TWITE_UNSUPPORTED, "miss a plug-in");

  char folder[HOST_PATH], name[64], path[HOST_PATH];
  (void)snprintf(name, sizeof name, "twite-copy%s", strrchr(plug_in, '.'));
  save(host_join(path, host_join(folder, root, "плагины"), name), (twite_piece){"damaged", 7});
  host_set_variable("TWITE_DELEGATE_PATH", folder);
  int count = 0;
  twite_list_delegates(count_copy, &count);
  need(count == 1, "list a plug-in");
  need(twite_find_delegate("copy", &delegate, &error) == TWITE_SYSTEM &&
           strstr(error.message, path),
       "name a damaged plug-in's file");
  remove_up(path);
}

int main(int count, char **arguments) {
  need(count == 2, "understand the arguments");
  host_make_folder(root);
  const twite_piece demo = read_file("demo/fashion.tflite");
  paths_may_be_long_and_in_any_script(demo);
  what_is_not_a_file_is_refused();
  files_are_saved_whole_or_not_at_all();
  external_data_lies_in_the_models_folder();
  plug_ins_are_found_by_name_and_by_path(arguments[1]);
  free((void *)demo.bytes);
  host_remove_folder(root);
  return 0;
}
