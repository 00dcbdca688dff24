// What plugin.c needs of the operating system; each system has a file here. Paths are UTF-8.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { TW_LOADER_PATH = 4096 };

extern const char tw_loader_suffix[];     // Of a plug-in's file.
extern const char tw_loader_separators[]; // Any of these ends a folder's name in a path.
extern const char tw_loader_divider[];    // It stands between the paths of a list.

// The value of $TWITE_DELEGATE_PATH, for free(); null if there is none that can be trusted.
char *tw_loader_search_list(void);
// Of the program or library that holds this code.
bool tw_loader_own_path(char path[TW_LOADER_PATH]);
bool tw_loader_exists(const char *path);
// In order, with a copy of each name that `found` may change.
void tw_loader_list(const char *folder, void (*found)(void *context, char *name), void *context);

// On failure it gives null, and the system's words for why.
void *tw_loader_open(const char *path, char *cause, size_t size);
typedef void tw_loader_function(void);
tw_loader_function *tw_loader_find(void *library, const char *name);
void tw_loader_close(void *library);
