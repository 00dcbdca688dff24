// Messages, and text from a model made safe to show.
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>
#include <twite/extend.h>

// Prints a line to stderr, escaped, and returns false.
__attribute__((format(printf, 1, 2))) bool fail(const char *format, ...);
// The first such line since forget_failure that was no note or warning.
const char *first_failure(void);
void forget_failure(void);
// Returns `memory`, or exits if it is null.
__attribute__((returns_nonnull)) void *must(void *memory);
// Exits, with both figures, unless the machine has room for so many more items of this size.
void must_have_room(size_t count, size_t size);
// Zeroed memory whose size a model or an input decides, after that check.
__attribute__((returns_nonnull)) void *must_allocate(size_t count, size_t size);
// As printf, into memory that is to be freed.
__attribute__((format(printf, 1, 2), returns_nonnull)) char *formatted(const char *format, ...);

// Reads up to `most` bytes and one more, and puts a zero byte after them. Null after a failure.
char *read_file(const char *path, size_t most, size_t *size);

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

// An object to add to. From here on, running out of memory for JSON exits.
cJSON *json_begin(void);
// In these two, bytes that are zero or not UTF-8 become U+FFFD. The text must be terminated.
cJSON *json_text(const char *text, size_t size);
void json_add_text(cJSON *object, const char *key, const char *text);
void json_add_tensor(cJSON *object, const twite_tensor *tensor); // Name, type and shape.
void json_add_step(cJSON *object, const twite_step *step);       // All but its times.
void json_add_device(cJSON *object, const twite_device *device);
cJSON *json_append_object(cJSON *array);
void json_print(FILE *to, const cJSON *object, bool indented);
void json_print_and_free(cJSON *object);
