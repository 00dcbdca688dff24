// `twite convert`: any model that Twite reads, written as ONNX or as C.
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "codegen/codegen.h"
#include "export/onnx.h"
#include "failure.h"
#include "outputs.h"
#include "properties.h"
#include "text.h"

typedef struct conversion {
  const runner *model;
  onnx_file file;
} conversion;

static twite_status convert(void *context, const twite_partition *graph, twite_error *error) {
  conversion *work = context;
  const size_t inputs = graph->input_count, count = inputs + graph->output_count;
  const char **names = (const char **)must(calloc(count + 1, sizeof *names));
  for (size_t i = 0; i < count; i++)
    names[i] =
        twite_tensor_name(runner_graph_end(work->model, i >= inputs, i < inputs ? i : i - inputs));
  const twite_status status = onnx_write_graph(graph, names, &work->file, error);
  free((void *)names);
  return status;
}

static twite_status check_size(void *context, const twite_partition *graph, twite_error *error) {
  enum { COPIES = 3 }; // The model's own, the graph's message, and the file's.
  const size_t limit = ((const request *)context)->memory_limit;
  size_t bytes;
  if (onnx_check_size(graph, &bytes, error)) return error->status;
  const size_t need = bytes > SIZE_MAX / COPIES ? SIZE_MAX : COPIES * bytes;
  if (!limit || need <= limit) return twite_check_memory(need, error);
  snprintf(error->message, sizeof error->message,
           "converting it needs at least %zu bytes, and the memory limit is %zu", need, limit);
  return error->status = TWITE_NO_MEMORY;
}

// Looks at the graph as it is in the file, before any weight has been read, widened or copied.
static bool check_first(const request *asked, bool *is_onnx) {
  request looking = *asked;
  looking.describe_only = true;
  runner model = {0};
  const bool sound = runner_open(&model, &looking) && check_outputs(asked, &model, NULL, 0) &&
                     runner_graph(&model, check_size, &looking);
  *is_onnx = sound && strcmp(runner_describe(&model).format, "onnx") == 0;
  runner_close(&model);
  return sound;
}

static bool refuse(const runner *model, const twite_error *error, char *lines) {
  runner_fail(model, error);
  for (char *end; lines && (end = strchr(lines, '\n')); lines = end + 1) {
    *end = 0;
    fail("  %s", lines);
  }
  return false;
}

static bool save_c(const request *asked, const runner *model, const codegen_result *c) {
  char *header = formatted("%.*sh", (int)strlen(asked->target) - 1, asked->target);
  const twite_new_file files[] = {{asked->target, {{c->source, strlen(c->source)}}},
                                  {header, {{c->header, strlen(c->header)}}}};
  const bool done = check_outputs(asked, model, files + 1, 1) && save_files(files, 2);
  free(header);
  if (!done) return false;
  printf("flash: %zu bytes of constants, and the code\n", c->constant_bytes);
  printf("RAM: %zu bytes of arena, of which %zu are state, and the stack\npeak: ", c->arena_bytes,
         c->state_bytes);
  print_escaped(stdout, c->peak);
  putchar('\n');
  return true;
}

static bool write_c(const request *asked, runner *model) {
  if (!runner_open(model, asked)) return false;
  if (!runner_only_model(model))
    return fail("%s: it holds several models: name one of their files", model->path);
  const char *slash = strrchr(asked->target, '/'), *name = slash ? slash + 1 : asked->target;
  char *stem = formatted("%.*s", (int)strlen(name) - 2, name);
  codegen_result c;
  twite_error error;
  const bool done = codegen_write(runner_only_model(model), model->signature, stem,
                                  asked->memory_limit, &c, &error)
                        ? refuse(model, &error, c.refusals)
                        : save_c(asked, model, &c);
  codegen_free(&c);
  free(stem);
  return done;
}

bool convert_command(const request *asked, runner *model) {
  const char *ending = strrchr(asked->target, '.');
  request graph_only = *asked;
  graph_only.keep_graph = true;
  if (ending && !strcmp(ending, ".c")) return write_c(&graph_only, model);
  if (!ending || strcasecmp(ending, ".onnx") != 0)
    return fail("%s does not end in .onnx or .c, the formats that Twite writes", asked->target);
  conversion work = {model};
  // An ONNX file's properties are all kept, however large.
  const bool done =
      check_first(&graph_only, &graph_only.keep_metadata) && runner_open(model, &graph_only) &&
      runner_graph(model, convert, &work) && add_properties(model, &work.file) &&
      save_files(&(twite_new_file){asked->target, {{work.file.bytes, work.file.size}}}, 1);
  free(work.file.bytes);
  return done;
}
