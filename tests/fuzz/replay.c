// Stands in for libFuzzer with any compiler, and does the same each time.
//
// Usage: TARGET CHANGES FOLDER
// Gives the target each file of the folder, and then so many changed copies of it.
#include "fuzz.h"

#include "base/os/files.h"
#include "chance.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sanitizer/common_interface_defs.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#pragma weak LLVMFuzzerCustomMutator

enum { ROOM = 1 << 15, PATIENCE_SECONDS = 60 };

static uint8_t input[ROOM];
static size_t input_size;

static void give_up(int signal) {
  __sanitizer_print_stack_trace();
  _exit(signal);
}

// The target gets a copy of the exact size, so that a read past its end is seen.
static void try_input(int kept) {
  uint8_t *copy = malloc(input_size ? input_size : 1);
  if (!copy || pwrite(kept, input, input_size, 0) < 0 || ftruncate(kept, (off_t)input_size))
    abort();
  alarm(PATIENCE_SECONDS);
  LLVMFuzzerTestOneInput(memcpy(copy, input, input_size), input_size);
  free(copy);
}

static void damage(chance *c) {
  static const uint8_t edges[] = {0, 1, 2, 4, 127, 128, 255};
  if (LLVMFuzzerCustomMutator) {
    input_size = LLVMFuzzerCustomMutator(input, input_size, ROOM, (unsigned)below(c, INT32_MAX));
  } else if (below(c, 16) == 0) {
    input_size = below(c, input_size);
  } else {
    for (size_t turns = 1 + below(c, 3); turns-- > 0;)
      input[below(c, input_size)] = below(c, 2) ? ANY_OF(c, edges) : (uint8_t)below(c, 256);
  }
}

static void try_file(const char *path, size_t changes, int kept) {
  tw_mapping seed;
  if (tw_map_file(path, &seed, NULL) || seed.size > ROOM) abort();
  chance c = chance_from(seed.bytes, seed.size);
  for (size_t turn = 0; turn <= changes && seed.size; turn++) {
    memcpy(input, seed.bytes, input_size = seed.size);
    if (turn) damage(&c);
    try_input(kept);
  }
  tw_unmap(&seed);
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
  const size_t changes = strtoul(arguments[1], NULL, 10);
  char pattern[PATH_MAX], finding[PATH_MAX]; // The second holds each input while it is tried.
  (void)snprintf(pattern, sizeof pattern, "%s/*", arguments[2]);
  (void)snprintf(finding, sizeof finding, "finding-%s", basename(arguments[0]));
  glob_t files;
  const int kept = open(finding, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
  if (kept < 0 || glob(pattern, 0, NULL, &files) || signal(SIGALRM, give_up) == SIG_ERR) return 2;
  // The command's parsers complain through the stream; the sanitisers use the descriptor.
  stderr = fopen("/dev/null", "we");
  for (size_t i = 0; i < files.gl_pathc; i++) try_file(files.gl_pathv[i], changes, kept);
  printf("%s: %zu files, and %zu changed copies of each\n", arguments[0], files.gl_pathc, changes);
  globfree(&files);
  return close(kept) || remove(finding);
}
