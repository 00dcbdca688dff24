#include "outputs.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failure.h"

// A regular file that is to be written, or a name that is still free.
typedef struct output {
  const char *name; // As it was given.
  char *path;       // Where that leads; null for an open descriptor.
  struct stat file;
  bool exists;
} output;

typedef struct output_list {
  output *items;
  size_t count;
} output_list;

static bool is_same_file(const struct stat *a, const struct stat *b) {
  return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool is_file_at(const struct stat *file, const char *path) {
  struct stat other;
  return path && stat(path, &other) == 0 && is_same_file(file, &other);
}

bool is_standard_output(const struct stat *file) {
  struct stat other;
  return fstat(STDOUT_FILENO, &other) == 0 && is_same_file(file, &other);
}

// What goes to a device or a pipe replaces nothing, so those are left out.
static void add_output(output_list *list, const char *name) {
  twite_destination to;
  if (!name || !twite_find_destination(name, &to)) return; // It will fail when it is written.
  output next = {name};
  next.exists = stat(name, &next.file) == 0;
  if (next.exists && !S_ISREG(next.file.st_mode)) return;
  if (to.descriptor < 0) next.path = must(strdup(to.path));
  list->items[list->count++] = next;
}

static bool find_standard_output(output *found) {
  *found = (output){"standard output", .exists = true};
  return fstat(STDOUT_FILENO, &found->file) == 0 && S_ISREG(found->file.st_mode);
}

static bool collide(const output *a, const output *b) {
  if (!a->path && !b->path) return false; // A descriptor takes one text after another.
  if (a->exists || b->exists) return a->exists && b->exists && is_same_file(&a->file, &b->file);
  return a->path && b->path && strcmp(a->path, b->path) == 0;
}

static bool check_apart(const output_list *list) {
  for (const output *a = list->items; a < list->items + list->count; a++)
    for (const output *b = list->items; b < a; b++)
      if (collide(a, b))
        return fail("%s and %s are one file, and both are outputs", b->name, a->name);
  return true;
}

static bool check_input(void *outputs, const char *path) {
  const output_list *list = outputs;
  struct stat input;
  if (!path || stat(path, &input)) return true;
  for (const output *o = list->items; o < list->items + list->count; o++)
    if (o->exists && is_same_file(&o->file, &input))
      return fail("%s is the input %s, which no output may replace", o->name, path);
  return true;
}

// The argument is FILE or NAME=FILE, and either part may hold "=".
static bool check_argument(output_list *list, const char *argument) {
  bool sound = check_input(list, argument);
  for (const char *sign = argument; sound && (sign = strchr(sign, '='));)
    sound = check_input(list, ++sign);
  return sound;
}

static bool check_inputs(output_list *list, const request *asked, const runner *model) {
  const bool is_plug_in = asked->delegate && strchr(asked->delegate, '/');
  bool sound = check_input(list, asked->model) && check_input(list, asked->original) &&
               check_input(list, asked->labels) &&
               check_input(list, is_plug_in ? asked->delegate : NULL);
  for (char **input = asked->inputs; sound && input && *input; input++)
    sound = check_argument(list, *input);
  return sound && (!model || runner_each_file(model, check_input, list));
}

bool check_outputs(const request *asked, const runner *model, const twite_new_file *more,
                   size_t count) {
  const char *const named[] = {asked->report, asked->trace, asked->png, asked->target};
  const size_t named_count = sizeof named / sizeof *named;
  output_list list = {must(calloc(named_count + count + 1, sizeof(output)))};
  list.count += find_standard_output(list.items);
  for (size_t i = 0; i < named_count; i++) add_output(&list, named[i]);
  for (size_t i = 0; i < count; i++) add_output(&list, more[i].path);
  const bool sound = !list.count || (check_inputs(&list, asked, model) && check_apart(&list));
  for (size_t i = 0; i < list.count; i++) free(list.items[i].path);
  free(list.items);
  return sound;
}

bool check_not_standard_output(const char *input) {
  output only;
  return !find_standard_output(&only) || check_input(&(output_list){&only, 1}, input);
}

bool save_files(const twite_new_file *files, size_t count) {
  twite_error error;
  fflush(stdout); // One of them may be /dev/stdout.
  return !twite_save(files, count, &error) || fail("%s", error.message);
}

FILE *draft_begin(draft *d) { return d->to = must(open_memstream(&d->bytes, &d->size)); }

bool draft_save(draft *d, const char *path) {
  const bool is_whole = !ferror(d->to);
  if (fclose(d->to) || !is_whole) must(NULL);
  const bool saved = save_files(&(twite_new_file){path, {{d->bytes, d->size}}}, 1);
  free(d->bytes);
  return saved;
}
