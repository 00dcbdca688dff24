// Reading a file whole, and text line by line with any system's line ends.
#pragma once

#include <stddef.h>

// Reads up to `most` bytes and one more, and puts a zero byte after them. Null after a failure.
char *read_file(const char *path, size_t most, size_t *size);

char *after_bom(char *text);
size_t most_lines(const char *text);
// Cuts the first line off `*rest`, and gives it without the space at its ends.
char *next_line(char **rest);
