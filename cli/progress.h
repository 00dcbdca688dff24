// A progress bar on standard error, if that is a terminal.
#pragma once

#include <stddef.h>

// It may be called for every item: a bar that is showing is drawn again ten times a second.
void show_progress(const char *stage, size_t done, size_t count);
// Takes it away, for other text to be printed.
void clear_progress(void);
