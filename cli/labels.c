#include "labels.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "prepare.h"
#include "text.h"

enum { MOST_BYTES = 1 << 26, MOST_INDEX = 1 << 22 };

static const char *trimmed(char *line) {
  line += strspn(line, " \t");
  size_t length = strlen(line);
  while (length && isspace((unsigned char)line[length - 1])) line[--length] = 0;
  return length ? line : NULL;
}

// The name in "3 cat", "3: cat", "3,cat" or "3. cat"; null if the line is not like those.
static const char *after_index(const char *line, size_t *index) {
  if (!isdigit((unsigned char)*line)) return NULL;
  char *end;
  *index = strtoul(line, &end, 10);
  const char *name = end + (*end == ':' || *end == ',' || strncmp(end, ". ", 2) == 0);
  name += strspn(name, " \t");
  return name > end && *name && *index < MOST_INDEX ? name : NULL;
}

// Numbers are indices only if every line has one, and they rise from 0 or count from 1. Otherwise
// they belong to the names, as in "50 pence".
static void apply_indices(labels *list) {
  size_t first = 0, last = 0, seen = 0;
  for (size_t i = 0, index; i < list->count; i++) {
    if (!list->names[i]) continue;
    if (!after_index(list->names[i], &index) || (seen && index <= last)) return;
    if (!seen++) first = index;
    last = index;
  }
  if (!seen || (first && last != seen)) return;
  const char **names = must(calloc(last + 1, sizeof *names));
  for (size_t i = 0, index = 0; i < list->count; i++) {
    const char *name = list->names[i] ? after_index(list->names[i], &index) : NULL;
    if (name) names[index - first] = name;
  }
  free(list->names);
  list->names = names;
  list->count = last + 1 - first;
}

static size_t most_lines(const char *text) {
  size_t most = 1;
  for (const char *c = text; *c; c++) most += *c == '\n' || *c == '\r';
  return most;
}

static void split(labels *list) {
  char *at = list->text + (strncmp(list->text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0);
  list->names = must_allocate(most_lines(at), sizeof *list->names);
  for (size_t line = 0; *at; line++) {
    char *end = at + strcspn(at, "\r\n");
    char *next = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != 0);
    *end = 0;
    list->names[line] = trimmed(at);
    if (list->names[line]) list->count = line + 1;
    at = next;
  }
  apply_indices(list);
}

bool labels_read(const char *path, labels *list) {
  size_t size;
  list->text = read_file(path, MOST_BYTES, &size);
  if (!list->text) return false;
  if (size > MOST_BYTES || strlen(list->text) < size)
    return fail("%s is not a list of labels in UTF-8 text", path);
  split(list);
  return list->count || fail("%s holds no labels", path);
}

// The labels take their memory from `*room`.
static bool unpack(const runner *model, const twite_model *holder, const char *name, size_t *room,
                   labels *list) {
  twite_error error;
  size_t size;
  const twite_status status =
      twite_model_packed_file(holder, name, *room, &list->text, &size, &error);
  if (list->text) size += most_lines(list->text) * sizeof *list->names;
  if (size > *room)
    return fail("%s: its labels, %s, need at least %zu bytes, and the memory limit for them is %zu",
                model->path, name, size, *room);
  if (status == TWITE_NO_MEMORY) return runner_fail(model, &error);
  *room -= size;
  if (list->text)
    split(list);
  else
    fail("warning: the labels that the metadata names cannot be read: %s", error.message);
  return true;
}

// A large archive is not kept with the model. This opens the file again, and copies none of it.
static bool map_archive(const runner *model, twite_model **mapped) {
  const twite_model_options options = {.size = sizeof options,
                                       .memory_limit = model->asked.memory_limit,
                                       .describe_only = true,
                                       .keep_mapped = true,
                                       .keep_metadata = true};
  twite_error error;
  if (twite_model_open(model->path, &options, mapped, &error)) return runner_fail(model, &error);
  return runner_check_unchanged(model);
}

bool labels_read_packed(runner *model, labels *lists, size_t count) {
  const size_t limit = model->asked.memory_limit;
  size_t room = limit && limit < MOST_BYTES ? limit : MOST_BYTES; // For all of them together.
  twite_model *mapped = NULL;
  bool sound = true;
  for (size_t i = 0; sound && i < count; i++) {
    const char *name = metadata_of(model, true, i).labels_file;
    if (!name) continue;
    const twite_archive *archive = twite_model_archive(model->model);
    if (archive && !archive->bytes && !mapped) sound = map_archive(model, &mapped);
    sound = sound && unpack(model, mapped ? mapped : model->model, name, &room, &lists[i]);
  }
  twite_model_free(mapped);
  return sound;
}

void labels_free(labels *list) {
  free(list->names);
  free(list->text);
  *list = (labels){0};
}

bool labels_fit(labels *list, size_t classes) {
  size_t named = 0;
  for (size_t i = 0; i < list->count; i++) named += list->names[i] != NULL;
  if (named == classes) {
    for (size_t i = 0, kept = 0; i < list->count; i++)
      if (list->names[i]) list->names[kept++] = list->names[i];
    list->count = named;
  }
  return list->count == classes;
}
