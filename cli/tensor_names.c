#include "tensor_names.h"

#include <stdlib.h>

#include "failure.h"
#include "runner.h"

static int by_name(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

// Of several with one name, the last comes first.
static int by_name_then_place(const void *a, const void *b) {
  char *const *first = *(char *const *const *)a, *const *second = *(char *const *const *)b;
  const int order = strcmp(*first, *second);
  return order ? order : (first < second) - (first > second);
}

static void drop(char **name) {
  free(*name);
  *name = NULL;
}

static void close_gaps(tensor_names *names) {
  size_t kept = 0;
  for (size_t i = 0; i < names->count; i++)
    if (names->list[i]) names->list[kept++] = names->list[i];
  names->list[names->count = kept] = NULL;
}

// A name that several tensors have stands for the last.
static void drop_repeats(tensor_names *names) {
  char ***places = (char ***)must(calloc(names->count + 1, sizeof *places));
  for (size_t i = 0; i < names->count; i++) places[i] = &names->list[i];
  qsort((void *)places, names->count, sizeof *places, by_name_then_place);
  for (size_t i = names->count; i-- > 1;)
    if (strcmp(*places[i], *places[i - 1]) == 0) drop(places[i]);
  free((void *)places);
  close_gaps(names);
}

static twite_status collect(void *context, const twite_partition *graph, twite_error *error) {
  (void)error;
  tensor_names *names = context;
  names->list = (char **)must(calloc(graph->value_count + 1, sizeof *names->list));
  for (size_t n = 0; n < graph->operation_count; n++) {
    for (size_t i = 0; i < graph->operations[n]->output_count; i++) {
      const char *name = graph->operations[n]->outputs[i]->name;
      if (*name) names->list[names->count++] = must(strdup(name));
    }
  }
  drop_repeats(names);
  return TWITE_OK;
}

bool tensor_names_read(const request *asked, const char *path, bool as_read, tensor_names *names) {
  const request graph_only = {path, .reference = as_read, .memory_limit = asked->memory_limit,
                              .keep_graph = true};
  runner model = {0};
  const bool listed = runner_open(&model, &graph_only) && runner_graph(&model, collect, names);
  runner_close(&model);
  return listed;
}

bool tensor_names_narrow(const request *asked, const char *path, bool as_read,
                         tensor_names *names) {
  tensor_names others = {0};
  const bool listed = tensor_names_read(asked, path, as_read, &others);
  if (listed) {
    qsort((void *)others.list, others.count, sizeof(char *), by_name);
    for (char **name = names->list; name < names->list + names->count; name++)
      if (!bsearch((void *)name, (void *)others.list, others.count, sizeof *name, by_name))
        drop(name);
    close_gaps(names);
  }
  tensor_names_free(&others);
  return listed;
}

void tensor_names_free(tensor_names *names) {
  for (size_t i = 0; i < names->count; i++) free(names->list[i]);
  free((void *)names->list);
}
