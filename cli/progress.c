#include "progress.h"

#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

static bool is_showing;

static bool is_terminal(void) {
  static int known = -1;
  if (known < 0) known = isatty(STDERR_FILENO);
  return known;
}

void show_progress(const char *stage, size_t done, size_t count) {
  static const char full[] = "##############################";
  static double drawn_ms;
  const int width = sizeof full - 1;
  if (!is_terminal() || (is_showing && done < count && now_ms() < drawn_ms + 100)) return;
  fprintf(stderr, "%s%s[%-*.*s] %zu of %zu\033[K\r", stage, *stage ? " " : "", width,
          (int)((double)done * width / (double)count), full, done, count);
  drawn_ms = now_ms();
  is_showing = true;
}

void clear_progress(void) {
  if (is_showing) fputs("\033[K", stderr);
  is_showing = false;
}
