#include "classes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "../attachments.h"
#include "../failure.h"
#include "../text.h"

// ---- Listing

static const char *name_of(const char *path) { return strrchr(path, '/') + 1; }

// What Windows and macOS leave in folders and hide, although the names start with no dot.
static bool is_litter(const char *path) {
  static const char *const names[] = {"Thumbs.db", "desktop.ini", "__MACOSX", "Icon\r"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (strcasecmp(name_of(path), names[i]) == 0) return true;
  return false;
}

static void drop_litter(path_list *list) {
  size_t kept = 0;
  for (size_t i = 0; i < list->count; i++) {
    if (is_litter(list->paths[i]))
      free(list->paths[i]);
    else
      list->paths[kept++] = list->paths[i];
  }
  list->count = kept;
}

static bool list_visible(const char *folder, path_list *files, path_list *folders) {
  path_list hidden = {0};
  if (!list_folder(folder, files, folders, &hidden))
    return fail("cannot list %s: %s", folder, strerror(errno));
  paths_free(&hidden);
  drop_litter(files);
  drop_litter(folders);
  return true;
}

static void tell_skipped(const path_list *list, const char *what) {
  if (list->count == 1) fail("note: %s is %s, and is skipped", list->paths[0], what);
  if (list->count > 1)
    fail("note: %s is %s, and is skipped with %zu more", list->paths[0], what, list->count - 1);
}

// A pipe could not be read twice.
static bool check_plain(const path_list *files) {
  struct stat file;
  for (size_t i = 0; i < files->count; i++)
    if (stat(files->paths[i], &file) == 0 && !S_ISREG(file.st_mode))
      return fail("%s is no plain file", files->paths[i]);
  return true;
}

static bool list_class(example_class *c) {
  path_list inner = {0};
  bool sound = list_visible(c->folder, &c->files, &inner) && check_plain(&c->files);
  if (sound && !c->files.count)
    sound = fail("the class %s is empty%s", c->folder,
                 inner.count ? " but for folders; name the folder just above the classes" : "");
  if (sound) tell_skipped(&inner, "a folder within a class");
  paths_free(&inner);
  return sound;
}

bool classes_find(class_list *classes, const char *folder) {
  path_list loose = {0};
  bool sound = list_visible(folder, &loose, &classes->folders);
  const size_t count = classes->folders.count;
  classes->items = must(calloc(count + 1, sizeof *classes->items));
  for (size_t i = 0; sound && i < count; i++) {
    const char *path = classes->folders.paths[i];
    classes->items[classes->count++] = (example_class){path, name_of(path)};
    sound = list_class(&classes->items[i]);
  }
  if (sound && count == 0)
    sound = fail("%s has no subfolders; each class needs one, with its examples in it", folder);
  if (sound && count == 1)
    sound = fail("%s is the only class, and training needs at least two", classes->items->folder);
  if (sound) tell_skipped(&loose, "in no class's subfolder");
  paths_free(&loose);
  return sound;
}

void classes_free(class_list *classes) {
  for (size_t i = 0; i < classes->count; i++) paths_free(&classes->items[i].files);
  free(classes->items);
  paths_free(&classes->folders);
  free(classes->labels);
}

// ---- Labels

static bool take_text(class_list *classes, const labels *names) {
  size_t unfit;
  classes->labels = labels_write(names, &unfit);
  return classes->labels ||
         fail("the class \"%s\" cannot be a label: it has a line break, or space at an end",
              names->names[unfit]);
}

bool classes_label_anew(class_list *classes) {
  labels names = {.names = (const char **)must(calloc(classes->count, sizeof *names.names))};
  for (; names.count < classes->count; names.count++) {
    names.names[names.count] = classes->items[names.count].name;
    classes->items[names.count].label = (int32_t)names.count;
  }
  const bool sound = take_text(classes, &names);
  labels_free(&names);
  return sound;
}

// Those of --labels, or else of the model's metadata. Without either, the classes' numbers.
static bool read_labels(runner *model, const request *asked, size_t scores, labels *names) {
  if (asked->labels) return labels_read(asked->labels, names);
  attachments from = attachments_of(model);
  const bool sound = attached_labels(&from, 0, &names->text);
  attachments_close(&from);
  if (sound && !names->text) {
    enum { LINE = 21 };
    char *at = names->text = must_allocate(scores + 1, LINE + 1);
    for (size_t i = 0; i < scores; i++) at += snprintf(at, LINE + 1, "%zu\n", i);
    fail("note: the model has no labels, so its classes are named by their numbers (--labels "
         "changes that)");
  }
  if (sound) labels_split(names);
  return sound;
}

static bool find_label(example_class *c, const labels *names) {
  size_t found = 0;
  for (size_t i = 0; i < names->count; i++) {
    if (!names->names[i] || strcmp(names->names[i], c->name) != 0) continue;
    c->label = (int32_t)i;
    found++;
  }
  return found == 1 || fail("%s has the name of %s of the model's classes", c->folder,
                            found ? "several" : "none");
}

bool classes_label_as_model(class_list *classes, runner *model, const request *asked) {
  const twite_tensor *output = runner_end(model, true, 0);
  size_t scores = 1;
  for (size_t axis = 0; axis < twite_tensor_rank(output); axis++)
    scores *= (size_t)twite_tensor_dims(output)[axis];
  labels names = {0};
  bool sound =
      read_labels(model, asked, scores, &names) &&
      (labels_fit(&names, scores) || fail("there are %zu labels, and the model's output is %s",
                                          names.count, describe_declared(output).text));
  for (size_t i = 0; sound && i < classes->count; i++)
    sound = find_label(&classes->items[i], &names);
  sound = sound && take_text(classes, &names);
  labels_free(&names);
  return sound;
}
