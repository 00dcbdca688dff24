#include "reading.h"

#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "decoders/huge_pages.h"
#include "failure.h"

char *read_file(const char *path, size_t most, size_t *size) {
  FILE *file = fopen(path, "rb");
  struct stat facts;
  if (file && !fstat(fileno(file), &facts) && facts.st_size > 0 && (uint64_t)facts.st_size < most)
    most = (size_t)facts.st_size;
  char *bytes = file ? with_huge_pages(must(malloc(most + 2)), most) : NULL;
  if (file) bytes[ *size = fread(bytes, 1, most + 1, file)] = 0;
  if (!file || ferror(file)) {
    fail("cannot read %s: %s", path, strerror(errno));
    free(bytes);
    bytes = NULL;
  }
  if (file) fclose(file);
  return bytes;
}

char *after_bom(char *text) { return text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0); }

size_t most_lines(const char *text) {
  size_t most = 1;
  for (const char *c = text; *c; c++) most += *c == '\n' || *c == '\r';
  return most;
}

char *next_line(char **rest) {
  char *line = *rest + strspn(*rest, " \t"), *end = line + strcspn(line, "\r\n");
  *rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != 0);
  while (end > line && isspace((unsigned char)end[-1])) end--;
  *end = 0;
  return line;
}
