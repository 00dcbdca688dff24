// `twite convert`: any model that Twite reads, written as ONNX.
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "export/onnx.h"
#include "runner.h"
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

// Through a new file, so that a failure loses nothing, and the model itself may be replaced.
static bool save(const char *path, const onnx_file *file) {
  const size_t size = strlen(path) + 32;
  char *draft = must(malloc(size));
  snprintf(draft, size, "%s.%ld.part", path, (long)getpid());
  FILE *to = fopen(draft, "wbx");
  bool saved = to && fwrite(file->bytes, 1, file->size, to) == file->size;
  if (to) saved = fclose(to) == 0 && saved && rename(draft, path) == 0;
  if (!saved) fail("cannot write %s: %s", path, strerror(errno));
  if (!saved && to) remove(draft);
  free(draft);
  return saved;
}

bool convert_command(const request *asked, runner *model) {
  const char *ending = strrchr(asked->target, '.');
  if (!ending || strcasecmp(ending, ".onnx") != 0)
    return fail("%s does not end in .onnx, the one format that Twite writes", asked->target);
  request graph_only = *asked;
  graph_only.keep_graph = true;
  conversion work = {model};
  const bool done = runner_open(model, &graph_only) && runner_graph(model, convert, &work) &&
                    save(asked->target, &work.file);
  free(work.file.bytes);
  return done;
}
