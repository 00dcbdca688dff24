// Telling of a failure, and memory without which the command cannot go on.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Prints a line to stderr, escaped, and returns false.
__attribute__((format(printf, 1, 2))) bool fail(const char *format, ...);
// The first such line since forget_failure that was no note or warning.
const char *first_failure(void);
void forget_failure(void);
// Returns `memory`, or exits if it is null.
__attribute__((returns_nonnull)) void *must(void *memory);
// Exits, with both figures, unless the machine has room for so many more items of this size.
void must_have_room(size_t count, size_t size);
// Zeroed memory whose size a model or an input decides, after that check.
__attribute__((returns_nonnull)) void *must_allocate(size_t count, size_t size);
// As printf, into memory that is to be freed.
__attribute__((format(printf, 1, 2), returns_nonnull)) char *formatted(const char *format, ...);
