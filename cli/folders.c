#include "folders.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "failure.h"

void paths_append(path_list *list, char *path) {
  if (!(list->count & (list->count + 1))) // It doubles whenever it is full.
    list->paths = must(reallocarray(list->paths, 2 * list->count + 1, sizeof *list->paths));
  list->paths[list->count++] = path;
}

void paths_free(path_list *list) {
  for (size_t i = 0; i < list->count; i++) free(list->paths[i]);
  free(list->paths);
  *list = (path_list){0};
}

static int is_own_entry(const struct dirent *entry) {
  return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

bool list_folder(const char *folder, path_list *files, path_list *folders, path_list *hidden) {
  struct dirent **entries;
  const int count = scandir(folder, &entries, is_own_entry, alphasort);
  if (count < 0) return false;
  const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
  for (int i = 0; i < count; i++) {
    char *path = formatted("%s%s%s", folder, slash, entries[i]->d_name);
    struct stat status;
    const bool is_folder = stat(path, &status) == 0 && S_ISDIR(status.st_mode);
    paths_append(entries[i]->d_name[0] == '.' ? hidden : is_folder ? folders : files, path);
    free(entries[i]);
  }
  free(entries);
  return true;
}
