#include "out_dir.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "failure.h"
#include "items.h"
#include "npy.h"
#include "outputs.h"
#include "text.h"

// The outputs' files, and then the earlier results that are to be removed.
typedef struct plan {
  twite_new_file *files;
  size_t outputs, count;
} plan;

static char *path_of(const char *folder, size_t index) {
  return formatted("%s/out%zu.npy", folder, index);
}

static twite_new_file *add_file(plan *p, const char *folder, size_t index) {
  p->files = must(reallocarray(p->files, p->count + 1, sizeof *p->files));
  p->files[p->count] = (twite_new_file){path_of(folder, index)};
  return &p->files[p->count++];
}

static void plan_free(plan *p) {
  for (size_t i = 0; i < p->count; i++) free((void *)p->files[i].path);
  free(p->files);
}

// Whether the name is exactly one that an output could have.
static bool is_result_name(const char *name, size_t *index) {
  char expected[32];
  *index = strncmp(name, "out", 3) == 0 ? strtoul(name + 3, NULL, 10) : 0;
  snprintf(expected, sizeof expected, "out%zu.npy", *index);
  return strcmp(name, expected) == 0;
}

// An earlier run left arrays in Twite's own form, numbered without a gap. An array that only half
// looks like one of those can be neither removed nor left. Any other file is nobody's result.
static bool judge_extra(plan *p, const char *folder, size_t index, bool follows_on) {
  char *path = path_of(folder, index);
  const npy_origin origin = npy_origin_of(path);
  const bool is_earlier = origin == NPY_BY_TWITE && follows_on;
  const bool is_doubtful = origin == (follows_on ? NPY_BY_OTHERS : NPY_BY_TWITE);
  if (is_earlier) add_file(p, folder, index)->is_removed = true;
  if (is_doubtful)
    fail("%s would pass for a result of this model, which has %zu output%s. It is not plainly an "
         "earlier result, so move it, or choose another folder",
         path, p->outputs, plural(p->outputs));
  free(path);
  return !is_doubtful;
}

static bool make_plan(const request *asked, const runner *model, plan *p) {
  for (; runner_end(model, true, p->outputs); p->outputs++) add_file(p, asked->out_dir, p->outputs);
  bool sound = true;
  for (size_t next = p->count; sound && next == p->count; next++)
    sound = judge_extra(p, asked->out_dir, next, true);
  DIR *folder = opendir(asked->out_dir);
  size_t index;
  for (const struct dirent *entry; sound && folder && (entry = readdir(folder));)
    if (is_result_name(entry->d_name, &index) && index > p->count)
      sound = judge_extra(p, asked->out_dir, index, false);
  if (folder) closedir(folder);
  return sound && check_outputs(asked, model, p->files, p->count);
}

// The folder is made now, as only then can another output's name be seen to lead into it.
bool out_dir_check(const request *asked, const runner *model) {
  char *inside = formatted("%s/", asked->out_dir);
  twite_make_folders(inside);
  struct stat facts;
  plan p = {0};
  const bool sound = (stat(inside, &facts) == 0 || mkdir(asked->out_dir, 0777) == 0 ||
                      fail("cannot make the folder %s: %s", asked->out_dir, strerror(errno))) &&
                     make_plan(asked, model, &p);
  free(inside);
  plan_free(&p);
  return sound;
}

bool out_dir_write(const request *asked, const runner *model) {
  plan p = {0};
  bool sound = make_plan(asked, model, &p);
  array *arrays = must(calloc(p.outputs + 1, sizeof *arrays));
  npy_header *headers = must(calloc(p.outputs + 1, sizeof *headers));
  for (size_t i = 0; sound && i < p.outputs; i++) {
    const char *reason = items_stack(runner_output(model, i), &arrays[i]);
    if (reason)
      sound = fail("output \"%s\" fits no .npy file: %s",
                   twite_tensor_name(runner_output(model, i)), reason);
    headers[i] = npy_header_for(&arrays[i]);
    p.files[i].pieces[0] = (twite_piece){headers[i].bytes, headers[i].size};
    p.files[i].pieces[1] = (twite_piece){arrays[i].data, array_bytes(&arrays[i])};
  }
  sound = sound && save_files(p.files, p.count);
  for (size_t i = 0; i < p.outputs; i++) array_free(&arrays[i]);
  free(arrays);
  free(headers);
  plan_free(&p);
  return sound;
}
