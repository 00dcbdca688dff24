// The text of the kernels, and of the runtime's arithmetic, cut into paragraphs at the blank lines
// outside functions and conditions. A name that begins with mc_ or tw_ belongs to the first
// paragraph that has it, and a generated file gets the paragraphs of the names that it uses.
#include "generator.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

extern const unsigned char cg_library_text[];

typedef struct paragraph {
  const char *start, *code, *end; // A comment may come before its code.
  bool is_needed;
} paragraph;

typedef struct name {
  const char *start;
  size_t length, owner;
} name;

typedef struct library {
  paragraph *paragraphs;
  name *names;
  size_t paragraph_count, name_count;
} library;

static bool starts_with(const char *text, const char *start) {
  return !strncmp(text, start, strlen(start));
}

static const char *next_line(const char *at) {
  at += strcspn(at, "\n");
  return at + (*at != 0);
}

// Moves on to the next of the library's names outside comments; false if there is none.
static bool next_name(name *found, const char *end) {
  for (const char *at = found->start + found->length; at < end;) {
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_') length++;
    if (length > 3 && (!strncasecmp(at, "mc_", 3) || !strncasecmp(at, "tw_", 3))) {
      *found = (name){at, length};
      return true;
    }
    at = starts_with(at, "//") ? next_line(at) : at + tw_max(length, 1);
  }
  return false;
}

static const name *find(const library *all, const name *wanted) {
  for (size_t i = 0; i < all->name_count; i++)
    if (all->names[i].length == wanted->length &&
        !memcmp(all->names[i].start, wanted->start, wanted->length))
      return &all->names[i];
  return NULL;
}

static void add_paragraph(cg *g, library *all, const char *start, const char *end) {
  const char *code = start;
  while (code < end && starts_with(code, "//")) code = next_line(code);
  // Includes and declarations are for the project's own files.
  const bool defines = memchr(code, '{', (size_t)(end - code)) || starts_with(code, "#define") ||
                       starts_with(code, "#if") || starts_with(code, "typedef") ||
                       starts_with(code, "MC_");
  if (!defines) return;
  for (name found = {code}; next_name(&found, end);) {
    found.owner = all->paragraph_count;
    if (!find(all, &found)) CG_APPEND(g, name, all->names, all->name_count, found);
  }
  CG_APPEND(g, paragraph, all->paragraphs, all->paragraph_count, (paragraph){start, code, end});
}

static void need(const library *all, const char *code, const char *end) {
  for (name found = {code}; next_name(&found, end);) {
    const name *known = find(all, &found);
    if (known) all->paragraphs[known->owner].is_needed = true;
  }
}

// The runtime's files have functions that other files call. Here they must not be seen outside.
static bool is_external(const char *code) {
  return starts_with(code, "int") || starts_with(code, "tw_");
}

void cg_print_library(cg *g, cg_text *to, const char *code) {
  library all = {0};
  int depth = 0;
  const char *start = (const char *)cg_library_text;
  for (const char *line = start; *line; line = next_line(line)) {
    depth += starts_with(line, "#if") - starts_with(line, "#endif");
    if (*line != '\n' || line[1] == ' ' || depth) continue;
    add_paragraph(g, &all, start, line);
    start = line + 1;
  }
  need(&all, code, code + strlen(code));
  for (size_t i = all.paragraph_count; i-- > 0;)
    if (all.paragraphs[i].is_needed) need(&all, all.paragraphs[i].code, all.paragraphs[i].end);
  for (size_t i = 0; i < all.paragraph_count; i++) {
    const paragraph *p = &all.paragraphs[i];
    if (p->is_needed)
      cg_print(g, to, "%.*s%s%.*s\n", (int)(p->code - p->start), p->start,
               is_external(p->code) ? "static " : "", (int)(p->end - p->code), p->code);
  }
}
