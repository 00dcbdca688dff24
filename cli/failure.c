#include "failure.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "progress.h"
#include "text.h"

static char failure[8192];

const char *first_failure(void) { return failure; }
void forget_failure(void) { *failure = 0; }

bool fail(const char *format, ...) {
  char message[sizeof failure];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (!*failure && strncmp(message, "note: ", 6) != 0 && strncmp(message, "warning: ", 9) != 0)
    memcpy(failure, message, strlen(message) + 1);
  clear_progress();
  fputs("twite: ", stderr);
  print_escaped(stderr, message);
  fputc('\n', stderr);
  return false;
}

void *must(void *memory) {
  if (memory) return memory;
  fail("out of memory");
  exit(EXIT_FAILURE);
}

void must_have_room(size_t count, size_t size) {
  twite_error error;
  if (!twite_check_memory(count > SIZE_MAX / size ? SIZE_MAX : count * size, &error)) return;
  fail("%s", error.message);
  exit(EXIT_FAILURE);
}

void *must_allocate(size_t count, size_t size) {
  must_have_room(count, size);
  return must(calloc(count, size));
}

char *formatted(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return must(length < 0 ? NULL : text);
}
