// Prints a model's least time in milliseconds, on any system that has the core.
//
//     time_model MODEL THREADS SECONDS
#include <stdio.h>
#include <stdlib.h>
#include <twite/twite.h>

#include "base/os/system.h"

static twite_error error;

static void must(twite_status status) {
  if (!status) return;
  (void)fprintf(stderr, "%s\n", error.message);
  exit(1);
}

int main(int count, char **arguments) {
  if (count != 4) return fputs("Usage: time_model MODEL THREADS SECONDS\n", stderr), 2;
  const twite_session_options options = {sizeof options,
                                         .threads = strtoul(arguments[2], NULL, 10)};
  twite_model *model;
  twite_session *session;
  must(twite_model_open(arguments[1], NULL, &model, &error));
  must(twite_session_create(model, &options, &session, &error));
  uint64_t least = UINT64_MAX, now = tw_nanoseconds();
  for (const uint64_t end = now + (uint64_t)(strtod(arguments[3], NULL) * 1e9); now <= end;) {
    const uint64_t start = now;
    must(twite_session_run(session, &error));
    now = tw_nanoseconds();
    if (now - start < least) least = now - start;
  }
  printf("%.6f\n", (double)least / 1e6);
  twite_session_free(session);
  twite_model_free(model);
  return 0;
}
