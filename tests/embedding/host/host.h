// What the C tests ask of the operating system. A call that fails ends the program.
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { HOST_PATH = 1024 };

// ---- folders.c

char *host_join(char path[HOST_PATH], const char *folder, const char *name);
// Counts a folder's files, and gives the path of one.
size_t host_list(const char *folder, char one[HOST_PATH]);
void host_remove_folder(const char *folder); // With its files, but not its folders.

// ---- Each system's file

void host_make_folder(char folder[HOST_PATH]); // A new, temporary one.
int host_create(const char *path);             // Open to read and write.
bool host_remove(const char *path);            // A file or an empty folder, named in UTF-8.
void host_set_variable(const char *name, const char *value);
size_t host_page_size(void);
void host_protect(void *pages, size_t size, bool is_out_of_reach);
size_t host_threads(void); // In this process.
size_t host_cpus(void);
