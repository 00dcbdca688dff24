// Text files, line by line, with any system's line ends.
#pragma once

#include <stddef.h>

char *after_bom(char *text);
size_t most_lines(const char *text);
// Cuts the first line off `*rest`, and gives it without the space at its ends.
char *next_line(char **rest);
