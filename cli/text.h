// Text from a model made safe to show, and shapes and amounts as text.
#pragma once

#include <stdio.h>
#include <twite/extend.h>

// The length of the character that `text` starts with, or 0 if that is not well-formed UTF-8.
size_t decode_utf8(const char *text, uint32_t *code);
// Control characters, and those that break a line or turn its direction.
bool moves_the_cursor(uint32_t code);
bool is_utf8(const char *text);
// Writes as \xNN each byte that is not UTF-8 or that a terminal might act on.
void print_escaped(FILE *to, const char *text);
// The same for the first `size` bytes of a terminated text, which may have zero bytes inside it.
void print_escaped_bytes(FILE *to, const char *text, size_t size);

// As print_escaped, and with markup as character references: for HTML's text and its quoted
// attributes.
void print_html(FILE *to, const char *text);

typedef void text_printer(FILE *to, const char *text); // print_escaped or print_html.

// "3.5 M", for a unit to follow.
typedef struct amount_text {
  char text[32];
} amount_text;
amount_text describe_amount(double amount);
static inline const char *plural(size_t count) { return count == 1 ? "" : "s"; }

// "float32[1,?,3]", with ? for a negative extent.
typedef struct shape_text {
  char text[24 + 21 * TWITE_MAX_RANK];
} shape_text;
shape_text describe_shape(twite_type type, const int64_t *dims, size_t rank);
shape_text describe_tensor(const twite_tensor *tensor);
// The same, with the dimensions that the file leaves free as ?.
shape_text describe_declared(const twite_tensor *tensor);
