#include "lines.h"

#include <ctype.h>
#include <string.h>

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
