#include "string_arrays.h"

#include <stdlib.h>

#include "failure.h"
#include "text.h"

enum { ESCAPES = 0xDC00 };

// Takes a code point from the front of a terminated text.
static uint32_t take_point(const unsigned char **text) {
  static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
  const unsigned char *at = (*text)++;
  if (*at < 0xC0 || *at >= 0xF8) return *at < 0x80 ? *at : ESCAPES + *at;
  const size_t more = *at < 0xE0 ? 1 : *at < 0xF0 ? 2 : 3;
  uint32_t point = *at & 0x3FU >> more;
  for (size_t i = 1; i <= more; i++) {
    if (at[i] >> 6 != 2) return ESCAPES + *at;
    point = point << 6 | (at[i] & 0x3F);
  }
  if (point < least[more] || point > 0x10FFFF || point >> 11 == 0xD800 >> 11) return ESCAPES + *at;
  *text += more;
  return point;
}

// Counts the code points, and writes them unless `row` is null.
static size_t decode(const twite_tensor *tensor, size_t index, uint32_t *row) {
  size_t size = 0, length = 0;
  const unsigned char *start = (const unsigned char *)twite_tensor_string(tensor, index, &size);
  for (const unsigned char *at = start; start && at < start + size; length++) {
    const uint32_t point = take_point(&at);
    if (row) row[length] = point;
  }
  return length;
}

uint32_t *strings_pad(const twite_tensor *tensor, size_t count, size_t *characters) {
  *characters = 1;
  for (size_t i = 0; i < count; i++) {
    const size_t length = decode(tensor, i, NULL);
    if (length > *characters) *characters = length;
  }
  uint32_t *rows = must_allocate(count + 1, *characters * sizeof *rows);
  for (size_t i = 0; i < count; i++) decode(tensor, i, rows + i * *characters);
  return rows;
}

static char *put_point(char *to, uint32_t point) {
  const bool is_byte = point < 0x80 || point >> 7 == (ESCAPES + 0x80) >> 7;
  int more = is_byte ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
  *to++ = (char)(is_byte ? point : 0xFF80U >> more | point >> 6 * more);
  while (more--) *to++ = (char)(0x80 | (point >> 6 * more & 0x3F));
  return to;
}

twite_status strings_set(twite_session *session, size_t input, const uint32_t *rows, size_t count,
                         size_t characters, twite_error *error) {
  char *bytes = must_allocate(count * characters + 1, 4), *end = bytes;
  const char **texts = (const char **)must_allocate(count + 1, sizeof *texts);
  size_t *sizes = must_allocate(count + 1, sizeof *sizes);
  for (size_t i = 0; i < count; i++, rows += characters) {
    size_t length = characters;
    while (length && !rows[length - 1]) length--;
    texts[i] = end;
    for (size_t j = 0; j < length; j++) end = put_point(end, rows[j]);
    sizes[i] = (size_t)(end - texts[i]);
  }
  const twite_status status =
      twite_session_set_input_strings(session, input, texts, sizes, count, error);
  free(bytes);
  free((void *)texts);
  free(sizes);
  return status;
}

// FNV-1a, cut to what a double holds.
double *strings_hash(const twite_tensor *tensor, size_t count) {
  double *hashes = must_allocate(count + 1, sizeof *hashes);
  for (size_t i = 0; i < count; i++) {
    size_t size = 0;
    const char *text = twite_tensor_string(tensor, i, &size);
    uint64_t hash = 0xCBF29CE484222325U;
    for (size_t j = 0; j < size; j++) hash = (hash ^ (unsigned char)text[j]) * 0x100000001B3U;
    hashes[i] = (double)(hash >> 11);
  }
  return hashes;
}

void strings_print(const twite_tensor *tensor, size_t index) {
  size_t size = 0;
  const char *text = twite_tensor_string(tensor, index, &size);
  putchar('"');
  print_escaped_bytes(stdout, text ? text : "", size);
  putchar('"');
}
