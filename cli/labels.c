#include "labels.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "reading.h"

enum { MOST_BYTES = 1 << 26, MOST_INDEX = 1 << 22 };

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

void labels_split(labels *list) {
  char *at = after_bom(list->text);
  list->names = must_allocate(most_lines(at), sizeof *list->names);
  for (size_t line = 0; *at; line++) {
    const char *name = next_line(&at);
    if (!*name) continue;
    list->names[line] = name;
    list->count = line + 1;
  }
  apply_indices(list);
}

bool labels_read(const char *path, labels *list) {
  size_t size;
  list->text = read_file(path, MOST_BYTES, &size);
  if (!list->text) return false;
  if (size > MOST_BYTES || strlen(list->text) < size)
    return fail("%s is not a list of labels in UTF-8 text", path);
  labels_split(list);
  return list->count || fail("%s holds no labels", path);
}

static char *join(const labels *list, bool with_indices) {
  char *text;
  size_t size;
  FILE *to = must(open_memstream(&text, &size));
  for (size_t i = 0; i < list->count; i++) {
    if (list->names[i] && with_indices) fprintf(to, "%zu: ", i);
    fprintf(to, "%s\n", list->names[i] ? list->names[i] : "");
  }
  return must(fclose(to) ? NULL : text);
}

static bool reads_back(const labels *list, bool with_indices) {
  labels read = {join(list, with_indices)};
  labels_split(&read);
  bool is_same = read.count == list->count;
  for (size_t i = 0; is_same && i < list->count; i++)
    is_same = !list->names[i] || (read.names[i] && strcmp(list->names[i], read.names[i]) == 0);
  labels_free(&read);
  return is_same;
}

// Names such as "1 star" and "2 stars" keep their numbers only if an index stands before them.
char *labels_write(const labels *list, size_t *unfit) {
  if (reads_back(list, false)) return join(list, false);
  if (reads_back(list, true)) return join(list, true);
  for (*unfit = 0; *unfit + 1 < list->count; ++*unfit)
    if (list->names[*unfit] && !reads_back(&(labels){NULL, list->names + *unfit, 1}, true)) break;
  return NULL;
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
