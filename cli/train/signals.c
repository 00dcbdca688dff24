// Ctrl-C and its like, which wait for the end of a step.
#include <signal.h>

#include "job.h"

static volatile sig_atomic_t noted;

static void note(int number) { noted = number; }

void defer_signals(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
  const struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
  for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
    struct sigaction old; // What `nohup` ignores stays ignored.
    if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
      sigaction(numbers[i], &action, NULL);
  }
  signal(SIGPIPE, SIG_IGN); // Ctrl-C also ends a `tee` that reads the output.
}

bool was_signalled(void) { return noted; }

// A shell then stops the script or the loop that the command is in.
void obey_signal(void) {
  if (!noted) return;
  fflush(stdout);
  signal(noted, SIG_DFL);
  raise(noted);
}
