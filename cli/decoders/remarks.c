#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "parts.h"

static int saved = -1, ends[2];

void catch_remarks(void) {
  saved = dup(STDERR_FILENO);
  if (saved < 0) return;
  if (pipe2(ends, O_NONBLOCK)) { // So a codec that fills it does not wait.
    close(saved);
    saved = -1;
    return;
  }
  dup2(ends[1], STDERR_FILENO);
  close(ends[1]);
}

const char *end_remarks(void) {
  static char remarks[1024];
  if (saved < 0) return "";
  dup2(saved, STDERR_FILENO);
  clearerr(stderr);
  const ssize_t length = read(ends[0], remarks, sizeof remarks - 1);
  remarks[length < 0 ? 0 : length] = 0;
  close(ends[0]);
  close(saved);
  return remarks;
}
