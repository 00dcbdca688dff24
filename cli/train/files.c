// The files that training writes: the tuned model, its labels, and a checkpoint with its record.
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "../failure.h"
#include "../outputs.h"
#include "job.h"

static bool check_ending(const char *path, const char *format) {
  const char *dot = strrchr(path, '.');
  return !dot || !twite_listed("tflite onnx circle ms", dot + 1) || strcmp(dot + 1, format) == 0 ||
         fail("%s should end in .%s: a tuned model keeps its format", path, format);
}

static bool check_outside(const char *name, const char *path, const char *folder) {
  char *real = realpath(folder, NULL);
  const size_t length = real ? strlen(real) : 0;
  const bool is_inside = real && strncmp(path, real, length) == 0 && path[length] == '/';
  free(real);
  return !is_inside || fail("%s would lie among the examples, in %s", name, folder);
}

static bool check_writable(const job *j, const char *name) {
  twite_destination to;
  struct stat file;
  if (!twite_find_destination(name, &to)) return fail("cannot write %s: %s", name, strerror(errno));
  const bool exists = stat(name, &file) == 0;
  if (exists ? access(name, W_OK) != 0 : errno != ENOENT)
    return fail("cannot write %s: %s", name, strerror(errno));
  if (to.descriptor >= 0 || (exists && !S_ISREG(file.st_mode)))
    return fail("cannot write %s: it is no plain file", name);
  bool sound = check_outside(name, to.path, j->flags->folder);
  for (size_t i = 0; sound && i < j->classes.count; i++) // A class may be a link.
    sound = check_outside(name, to.path, j->classes.items[i].folder);
  strrchr(to.path, '/')[1] = 0;
  return sound &&
         (access(to.path, W_OK) == 0 || fail("cannot write %s: %s", name, strerror(errno)));
}

static bool check_checkpoint(const job *j) {
  const bool exists = access(j->checkpoint, F_OK) == 0;
  if (j->flags->resume) return exists || fail("there is no %s to resume from", j->checkpoint);
  return !exists || fail("%s is from an unfinished run: add --resume, or remove it to start again",
                         j->checkpoint);
}

bool check_files(job *j, const runner *model) {
  const char *tuned = j->flags->out;
  j->labels = formatted("%s.labels.txt", tuned);
  j->checkpoint = formatted("%s.checkpoint", tuned);
  j->record = formatted("%s.checkpoint.json", tuned);
  path_list data = {0}; // ONNX's external data, as twite_trainer_save names it.
  for (size_t i = 0; twite_model_external_file(model->model, i); i++)
    paths_append(&data, i ? formatted("%s.data%zu", tuned, i + 1) : formatted("%s.data", tuned));
  twite_new_file *beside = must(calloc(3 + data.count, sizeof *beside));
  size_t count = 0;
  beside[count++].path = j->labels;
  beside[count++].path = j->checkpoint;
  beside[count++].path = j->record;
  for (size_t i = 0; i < data.count; i++) beside[count++].path = data.paths[i];
  bool sound = check_outputs(j->asked, model, beside, count) && check_writable(j, tuned) &&
               check_ending(tuned, twite_model_format(model->model));
  for (size_t i = 0; sound && i < count; i++) sound = check_writable(j, beside[i].path);
  free(beside);
  paths_free(&data);
  return sound && check_checkpoint(j);
}

bool save_checkpoint(const job *j) {
  twite_error error;
  return !twite_trainer_save_checkpoint(j->trainer, j->checkpoint, &error) ||
         fail("%s", error.message);
}

bool load_checkpoint(const job *j) {
  twite_error error;
  return !twite_trainer_load_checkpoint(j->trainer, j->checkpoint, &error) ||
         fail("%s", error.message);
}

bool save_tuned(const job *j) {
  twite_error error;
  const char *text = j->classes.labels;
  return (!twite_trainer_save(j->trainer, j->flags->out, &error) || fail("%s", error.message)) &&
         save_files(&(twite_new_file){j->labels, {{text, strlen(text)}}}, 1);
}

void remove_checkpoint(const job *j) {
  remove(j->checkpoint);
  remove(j->record);
}
