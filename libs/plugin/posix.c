#include "loader.h"

#include <dirent.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char tw_loader_suffix[] = ".so", tw_loader_separators[] = "/", tw_loader_divider[] = ":";

char *tw_loader_search_list(void) {
  // A program with raised privileges must not load what its caller chooses.
  const bool is_trusted = getuid() == geteuid() && getgid() == getegid();
  const char *list = is_trusted ? getenv("TWITE_DELEGATE_PATH") : NULL;
  return list ? strdup(list) : NULL;
}

#ifdef __ELF__ // There dladdr knows a program only by the name that it was started under.

#include <link.h>

static int note_if_own(struct dl_phdr_info *file, size_t size, void *name) {
  (void)size;
  for (size_t i = 0; i < file->dlpi_phnum; i++) {
    const ElfW(Phdr) *part = &file->dlpi_phdr[i];
    if (part->p_type == PT_LOAD &&
        (uintptr_t)tw_loader_suffix - file->dlpi_addr - part->p_vaddr < part->p_memsz) {
      *(const char **)name = file->dlpi_name;
      return 1;
    }
  }
  return 0;
}

bool tw_loader_own_path(char path[TW_LOADER_PATH]) {
  const char *file = NULL;
  dl_iterate_phdr(note_if_own, (void *)&file);
  return realpath(file && *file ? file : "/proc/self/exe", path);
}

#else

bool tw_loader_own_path(char path[TW_LOADER_PATH]) {
  Dl_info own;
  return dladdr(tw_loader_suffix, &own) && realpath(own.dli_fname, path);
}

#endif

bool tw_loader_exists(const char *path) { return access(path, F_OK) == 0; }

void tw_loader_list(const char *folder, void (*found)(void *context, char *name), void *context) {
  struct dirent **files = NULL;
  const int count = scandir(folder, &files, NULL, alphasort);
  for (int i = 0; i < count; i++) {
    found(context, files[i]->d_name);
    free(files[i]);
  }
  free((void *)files);
}

void *tw_loader_open(const char *path, char *cause, size_t size) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) (void)snprintf(cause, size, "%s", dlerror());
  return library;
}

tw_loader_function *tw_loader_find(void *library, const char *name) {
  tw_loader_function *function;
  *(void **)&function = dlsym(library, name);
  return function;
}

void tw_loader_close(void *library) { dlclose(library); }
