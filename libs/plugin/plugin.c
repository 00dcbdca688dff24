#include <twite/plugin.h>

#include "loader.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const char prefix[] = "twite-";

__attribute__((format(printf, 2, 3))) static void say(twite_error *error, const char *text, ...) {
  const size_t used = strlen(error->message);
  va_list arguments;
  va_start(arguments, text);
  (void)vsnprintf(error->message + used, sizeof error->message - used, text, arguments);
  va_end(arguments);
}

// The folder of the program or library that holds this code.
static bool find_home(char home[TW_LOADER_PATH]) {
  if (!tw_loader_own_path(home)) return false;
  size_t length = 0;
  for (size_t i = 0; home[i]; i++)
    if (strchr(tw_loader_separators, home[i])) length = i;
  home[length] = 0;
  return true;
}

// Takes folder number `*index` of the user's list, or else counts the list's folders off.
static bool listed_folder_at(size_t *index, char folder[TW_LOADER_PATH]) {
  char *list = tw_loader_search_list();
  bool is_found = false;
  size_t length;
  for (const char *at = list; at && *at && !is_found; at += length + (at[length] != 0)) {
    length = strcspn(at, tw_loader_divider);
    is_found = length && length < TW_LOADER_PATH && (*index)-- == 0;
    if (is_found) (void)snprintf(folder, TW_LOADER_PATH, "%.*s", (int)length, at);
  }
  free(list);
  return is_found;
}

// The folders to search, in order. False past the last.
static bool folder_at(size_t index, char folder[TW_LOADER_PATH]) {
  if (listed_folder_at(&index, folder)) return true;
  static const char *const near[] = {"", "/delegates", "/../lib/twite"};
  const size_t count = find_home(folder) ? sizeof near / sizeof *near : 0;
  const size_t used = index < count ? strlen(folder) : 0;
  (void)snprintf(folder + used, TW_LOADER_PATH - used, "%s",
                 index < count ? near[index] : INSTALL_FOLDER);
  return index <= count;
}

// The number of the first folder that has the plug-in, or SIZE_MAX.
static size_t locate(const char *name, char path[TW_LOADER_PATH]) {
  for (size_t index = 0; folder_at(index, path); index++) {
    const size_t used = strlen(path), room = TW_LOADER_PATH - used;
    const int length = snprintf(path + used, room, "/%s%s%s", prefix, name, tw_loader_suffix);
    if (length > 0 && (size_t)length < room && tw_loader_exists(path)) return index;
  }
  return SIZE_MAX;
}

typedef struct listing {
  size_t folder;
  void (*found)(void *context, const char *name);
  void *context;
} listing;

// A plug-in counts in the first folder that has it.
static void list_if_plug_in(void *context, char *file) {
  const listing *asked = context;
  char path[TW_LOADER_PATH], *end = strrchr(file, '.');
  if (strncmp(file, prefix, strlen(prefix)) != 0 || !end || strcmp(end, tw_loader_suffix) != 0)
    return;
  *end = 0;
  const char *name = file + strlen(prefix);
  if (locate(name, path) == asked->folder) asked->found(asked->context, name);
}

void twite_list_delegates(void (*found)(void *context, const char *name), void *context) {
  char folder[TW_LOADER_PATH];
  for (listing asked = {0, found, context}; folder_at(asked.folder, folder); asked.folder++)
    tw_loader_list(folder, list_if_plug_in, &asked);
}

static void say_name(void *error, const char *name) { say(error, " %s", name); }

static twite_status find(const char *name, const twite_delegate **delegate, twite_error *error) {
  char path[TW_LOADER_PATH], lower[256] = {0};
  for (size_t i = 0; name[i] && i + 1 < sizeof lower; i++)
    lower[i] = (char)tolower((unsigned char)name[i]);
  const bool is_path = strpbrk(name, tw_loader_separators);
  if (!is_path && locate(name, path) == SIZE_MAX && locate(lower, path) == SIZE_MAX) {
    say(error, "there is no delegate \"%.200s\"; those found are:", name);
    const size_t before = strlen(error->message);
    twite_list_delegates(say_name, error);
    if (!error->message[before]) say(error, " none");
    return TWITE_UNSUPPORTED;
  }
  // It is never closed, since drivers leave threads and exit handlers behind.
  char cause[sizeof error->message];
  void *library = tw_loader_open(is_path ? name : path, cause, sizeof cause);
  if (!library) {
    say(error, "delegate %.200s cannot be loaded: %s", name, cause);
    return TWITE_SYSTEM;
  }
  typedef const twite_delegate *entry_point(void);
  entry_point *entry = (entry_point *)tw_loader_find(library, "twite_delegate_entry");
  *delegate = entry ? entry() : NULL;
  if (*delegate) return TWITE_OK;
  say(error, "%s is not a delegate: it has no twite_delegate_entry", is_path ? name : path);
  tw_loader_close(library);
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
