// What the drop-ins need of the operating system; each system has a folder here. Paths are UTF-8,
// and open files are the C library's descriptors. A call on a file sets errno if it fails.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
typedef wchar_t os_letter; // Of the system's own paths.
typedef void *os_lock;
#define OS_NEW_LOCK NULL
#else
#include <pthread.h>
typedef char os_letter;
typedef pthread_mutex_t os_lock;
#define OS_NEW_LOCK PTHREAD_MUTEX_INITIALIZER
#endif

// ---- memory.c

void *os_allocate_aligned(size_t size, size_t alignment); // Null if there is no memory.
void os_free_aligned(void *memory);

// ---- threads.c

void os_lock_take(os_lock *lock);
void os_lock_give(os_lock *lock);
void os_pause(void); // Sleeps for a millisecond at most.

// The first member of what a thread needs for its work.
typedef struct os_job {
  void (*work)(struct os_job *job);
} os_job;
bool os_start_job(os_job *job); // On a new thread, which nobody waits for.

// ---- files.c

typedef struct os_facts {
  bool is_regular;
  uint64_t identity, size, written;
} os_facts;

static inline bool os_is_same_content(const os_facts *a, const os_facts *b) {
  return a->identity == b->identity && a->size == b->size && a->written == b->written;
}

bool os_describe(int file, os_facts *facts);
bool os_describe_path(const char *path, os_facts *facts);
int os_open_to_read(const char *path); // It does not wait for a pipe's writer.
bool os_read_at(int file, uint64_t offset, void *bytes, size_t size); // All of them, or false.
void os_close(int file);
// A file with no name, which holds a copy of the bytes; -1 if the system has no such files.
int os_file_in_memory(const void *bytes, size_t size);
// These give a text for free(), or null if there is no memory. Links in a path are kept.
char *os_path_as_utf8(const os_letter *path);
char *os_absolute_path(const char *path);
