#include "host.h"

#include "driver.h"

#include <dirent.h>
#include <string.h>

char *host_join(char path[HOST_PATH], const char *folder, const char *name) {
  need(snprintf(path, HOST_PATH, "%s/%s", folder, name) < HOST_PATH, "join a path");
  return path;
}

size_t host_list(const char *folder, char one[HOST_PATH]) {
  size_t count = 0;
  DIR *files = opendir(folder);
  need(files, "list a folder");
  for (const struct dirent *file; (file = readdir(files));) {
    if (strcmp(file->d_name, ".") == 0 || strcmp(file->d_name, "..") == 0) continue;
    host_join(one, folder, file->d_name);
    count++;
  }
  closedir(files);
  return count;
}

void host_remove_folder(const char *folder) {
  char file[HOST_PATH];
  while (host_list(folder, file)) need(host_remove(file), "remove a file");
  need(host_remove(folder), "remove a folder");
}
