#include <twite/plugin.h>

#include <ctype.h>
#include <dirent.h>
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char prefix[] = "twite-", suffix[] = ".so";

__attribute__((format(printf, 2, 3))) static void say(twite_error *error, const char *text, ...) {
  const size_t used = strlen(error->message);
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(error->message + used, sizeof error->message - used, text, arguments);
  va_end(arguments);
}

static int note_if_own(struct dl_phdr_info *file, size_t size, void *name) {
  (void)size;
  for (size_t i = 0; i < file->dlpi_phnum; i++) {
    const ElfW(Phdr) *part = &file->dlpi_phdr[i];
    if (part->p_type == PT_LOAD &&
        (uintptr_t)prefix - file->dlpi_addr - part->p_vaddr < part->p_memsz) {
      *(const char **)name = file->dlpi_name;
      return 1;
    }
  }
  return 0;
}

// The folder of the program or library that holds this code.
static bool find_home(char home[PATH_MAX]) {
  const char *file = NULL;
  dl_iterate_phdr(note_if_own, (void *)&file);
  if (!realpath(file && *file ? file : "/proc/self/exe", home)) return false;
  char *slash = strrchr(home, '/');
  if (slash) *slash = 0;
  return true;
}

// The folders to search, in order. False past the last.
static bool folder_at(size_t index, char folder[PATH_MAX]) {
  // A program with raised privileges must not load what its caller chooses.
  const bool is_trusted = getuid() == geteuid() && getgid() == getegid();
  const char *list = is_trusted ? getenv("TWITE_DELEGATE_PATH") : NULL;
  for (size_t length; list && *list; list += length + (list[length] == ':')) {
    length = strcspn(list, ":");
    if (!length || length >= PATH_MAX || index--) continue;
    (void)snprintf(folder, PATH_MAX, "%.*s", (int)length, list);
    return true;
  }
  static const char *const near[] = {"", "/delegates", "/../lib/twite"};
  const size_t count = find_home(folder) ? sizeof near / sizeof *near : 0;
  const size_t used = index < count ? strlen(folder) : 0;
  (void)snprintf(folder + used, PATH_MAX - used, "%s",
                 index < count ? near[index] : INSTALL_FOLDER);
  return index <= count;
}

// The number of the first folder that has the plug-in, or SIZE_MAX.
static size_t locate(const char *name, char path[PATH_MAX]) {
  for (size_t index = 0; folder_at(index, path); index++) {
    const size_t used = strlen(path), room = PATH_MAX - used;
    const int length = snprintf(path + used, room, "/%s%s%s", prefix, name, suffix);
    if (length > 0 && (size_t)length < room && access(path, F_OK) == 0) return index;
  }
  return SIZE_MAX;
}

void twite_list_delegates(void (*found)(void *context, const char *name), void *context) {
  char path[PATH_MAX];
  for (size_t index = 0; folder_at(index, path); index++) {
    struct dirent **files = NULL;
    const int count = scandir(path, &files, NULL, alphasort);
    for (int i = 0; i < count; i++) {
      char *file = files[i]->d_name, *end = strrchr(file, '.');
      if (strncmp(file, prefix, strlen(prefix)) == 0 && end && strcmp(end, suffix) == 0) {
        *end = 0;
        if (locate(file + strlen(prefix), path) == index) found(context, file + strlen(prefix));
      }
      free(files[i]);
    }
    free((void *)files);
  }
}

static void say_name(void *error, const char *name) { say(error, " %s", name); }

static twite_status find(const char *name, const twite_delegate **delegate, twite_error *error) {
  char path[PATH_MAX], lower[NAME_MAX] = {0};
  for (size_t i = 0; name[i] && i + 1 < sizeof lower; i++)
    lower[i] = (char)tolower((unsigned char)name[i]);
  const bool is_path = strchr(name, '/');
  if (!is_path && locate(name, path) == SIZE_MAX && locate(lower, path) == SIZE_MAX) {
    say(error, "there is no delegate \"%.200s\"; those found are:", name);
    const size_t before = strlen(error->message);
    twite_list_delegates(say_name, error);
    if (!error->message[before]) say(error, " none");
    return TWITE_UNSUPPORTED;
  }
  // It is never closed, since drivers leave threads and exit handlers behind.
  void *library = dlopen(is_path ? name : path, RTLD_NOW | RTLD_LOCAL);
  if (!library) {
    say(error, "delegate %.200s cannot be loaded: %s", name, dlerror());
    return TWITE_SYSTEM;
  }
  const twite_delegate *(*entry)(void) = NULL;
  *(void **)&entry = dlsym(library, "twite_delegate_entry");
  *delegate = entry ? entry() : NULL;
  if (*delegate) return TWITE_OK;
  say(error, "%s is not a delegate: it has no twite_delegate_entry", is_path ? name : path);
  dlclose(library);
  return TWITE_INVALID;
}

twite_status twite_find_delegate(const char *name, const twite_delegate **delegate,
                                 twite_error *error) {
  twite_error cause = {0};
  *delegate = NULL;
  cause.status = find(name ? name : "", delegate, &cause);
  if (cause.status && error) *error = cause;
  return cause.status;
}
