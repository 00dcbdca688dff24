// Lists of files, and what a folder holds.
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef struct path_list {
  char **paths;
  size_t count;
} path_list;

// The list owns the path from then on.
void paths_append(path_list *list, char *path);
void paths_free(path_list *list);

// Appends the path of each entry, in the order of their names: to `hidden` if the name starts with
// a dot, else to `folders` if it is one or links to one, else to `files`. One list may serve as
// several. If the folder cannot be listed, it prints nothing and returns false, with errno set.
bool list_folder(const char *folder, path_list *files, path_list *folders, path_list *hidden);
