// `twite run --each`: many files through one loaded model, to JSON Lines or CSV.
#include <stdlib.h>
#include <string.h>

#include "answer.h"
#include "csv.h"
#include "failure.h"
#include "folders.h"
#include "inputs.h"
#include "items.h"
#include "json.h"
#include "outputs.h"
#include "progress.h"

// Gives null, or why a file that was found in a folder is not run.
static const char *reason_to_skip(const request *asked, const char *path) {
  struct stat file;
  if (stat(path, &file)) return NULL; // It will be reported.
  if (!S_ISREG(file.st_mode)) return "is no plain file";
  if (is_file_at(&file, asked->model)) return "is the model";
  if (is_file_at(&file, asked->labels)) return "holds the labels";
  return !file.st_size && is_standard_output(&file) ? "takes this command's output" : NULL;
}

static size_t skip(const char *path, const char *reason) {
  fail("note: %s %s, and is skipped", path, reason);
  return 1;
}

// Gives how many entries it skipped. What cannot be listed is taken for a file.
static size_t collect(const request *asked, const char *path, path_list *list) {
  path_list files = {0}, folders = {0}, hidden = {0};
  size_t skipped = 0;
  if (!list_folder(path, &files, &folders, &hidden))
    paths_append(list, must(strdup(path)));
  else if (!files.count)
    fail("warning: %s holds no files", path);
  for (size_t i = 0; i < hidden.count; i++) skipped += skip(hidden.paths[i], "is hidden");
  for (size_t i = 0; i < folders.count; i++) skipped += skip(folders.paths[i], "is a folder");
  for (size_t i = 0; i < files.count; i++) {
    const char *reason = reason_to_skip(asked, files.paths[i]);
    if (reason)
      skipped += skip(files.paths[i], reason);
    else
      paths_append(list, must(strdup(files.paths[i])));
  }
  paths_free(&files);
  paths_free(&folders);
  paths_free(&hidden);
  return skipped;
}

static bool run_file(runner *model, reader *r, const char *path, sources *from) {
  cJSON *answer = json_begin();
  twite_error error;
  forget_failure();
  const bool sound = (!runner_reset(model, &error) || runner_fail(model, &error)) &&
                     inputs_load_with(model, r->asked, path, from) && inputs_run(model) &&
                     add_answer(answer, r, from, true);
  if (!sound) {
    cJSON_Delete(answer);
    answer = json_begin();
    json_add_text(answer, "error", first_failure());
  }
  json_add_text(answer, "file", path);
  // The file's name reads best in front.
  cJSON_InsertItemInArray(answer, 0, cJSON_DetachItemFromObject(answer, "file"));
  clear_progress();
  if (r->asked->csv)
    csv_print_rows(answer, r->asked->top > 0);
  else
    json_print(stdout, answer, false);
  cJSON_Delete(answer);
  free(from->picture.rgb);
  *from = (sources){.quiet = from->quiet || sound};
  return sound;
}

bool run_each(const request *asked, runner *model) {
  path_list list = {0};
  size_t skipped = 0;
  for (char **path = asked->each; *path; path++) skipped += collect(asked, *path, &list);
  for (const char **path = asked->more_files; path && *path; path++)
    skipped += collect(asked, *path, &list);
  reader r = {0};
  sources from = {0};
  bool opened = list.count || fail("there are no files to run");
  for (size_t i = 0; opened && i < list.count; i++)
    opened = check_not_standard_output(list.paths[i]);
  opened = opened && runner_open(model, asked) && items_refuse_outputs(model) &&
           check_outputs(asked, model, NULL, 0) && reader_open(&r, model, asked);
  if (opened && asked->csv) csv_print_heading();
  size_t bad = 0;
  for (size_t i = 0; opened && i < list.count && fflush(stdout) == 0; i++) {
    // Each file gets a stream of its own. The large odd factor keeps neighbouring seeds apart.
    if (asked->has_seed) runner_set_seed(model, asked->seed + i * UINT64_C(0x9E3779B97F4A7C15));
    bad += !run_file(model, &r, list.paths[i], &from);
    show_progress("", i + 1, list.count);
  }
  clear_progress();
  if (opened && skipped) fail("note: %zu ran, and %zu skipped", list.count - bad, skipped);
  if (bad) fail("%zu of %zu files failed", bad, list.count);
  paths_free(&list);
  reader_close(&r);
  return opened && !bad;
}
