// Failing, memory, text and constants.
#include "generator.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

void cg_fail(cg *g, twite_status status, const char *format, ...) {
  va_list values;
  va_start(values, format);
  vsnprintf(g->error->message, sizeof g->error->message, format, values);
  va_end(values);
  g->error->status = status;
  longjmp(g->failed, 1);
}

void cg_try(cg *g, twite_status status) {
  if (!status) return;
  g->error->status = status;
  longjmp(g->failed, 1);
}

void *cg_need(cg *g, void *memory) {
  if (!memory) cg_fail(g, TWITE_NO_MEMORY, "out of memory");
  return memory;
}

static void print_list(cg *g, cg_text *text, const char *format, va_list values) {
  va_list again;
  va_copy(again, values);
  char *end = text->bytes ? text->bytes + text->size : NULL;
  const size_t length = (size_t)vsnprintf(end, text->room - text->size, format, values);
  if (text->size + length >= text->room) {
    text->room = 2 * text->size + length + 1;
    char *larger = CG_NEW(g, char, text->room);
    if (text->bytes) memcpy(larger, text->bytes, text->size);
    text->bytes = larger;
    vsnprintf(larger + text->size, length + 1, format, again);
  }
  va_end(again);
  text->size += length;
}

void cg_print(cg *g, cg_text *text, const char *format, ...) {
  va_list values;
  va_start(values, format);
  print_list(g, text, format, values);
  va_end(values);
}

const char *cg_format(cg *g, const char *format, ...) {
  cg_text text = {0};
  va_list values;
  va_start(values, format);
  print_list(g, &text, format, values);
  va_end(values);
  return text.bytes;
}

void cg_set(cg *g, cg_step *step, const char *format, ...) {
  cg_print(g, &step->fields, "    ");
  va_list values;
  va_start(values, format);
  print_list(g, &step->fields, format, values);
  va_end(values);
  cg_print(g, &step->fields, ",\n");
}

// A question mark could begin a trigraph, and a star could open or close a comment.
const char *cg_quoted(cg *g, const char *name) {
  enum { LONGEST = 70 };
  cg_text text = {0};
  cg_print(g, &text, "\"");
  size_t i = 0;
  for (; name[i] && i < LONGEST; i++) {
    const unsigned char c = (unsigned char)name[i];
    cg_print(g, &text, c < ' ' || c > '~' || strchr("\"\\?*", c) ? "\\%03o" : "%c", c);
  }
  cg_print(g, &text, name[i] ? "...\"" : "\"");
  return text.bytes;
}

typedef struct number {
  char text[32];
} number;

static number float_text(float value) {
  if (isnan(value)) return (number){"NAN"};
  if (isinf(value)) return value < 0 ? (number){"-INFINITY"} : (number){"INFINITY"};
  number digits;
  const size_t length = (size_t)snprintf(digits.text, sizeof digits.text, "%.9g", value);
  snprintf(digits.text + length, sizeof digits.text - length, "%s",
           strpbrk(digits.text, ".e") ? "F" : ".0F");
  return digits;
}

const char *cg_float(cg *g, float value) { return cg_format(g, "%s", float_text(value).text); }

void cg_refuse(cg *g, const tw_node *node, const char *reason) {
  const char *name = node->origin, *own = node->op->name;
  const char *text = reason ? cg_format(g, "%.100s: %s", name, reason) : name;
  if (!reason && strcasecmp(name, own) != 0) text = cg_format(g, "%.100s (as %s)", name, own);
  for (size_t i = 0; i < g->refusal_count; i++) {
    if (strcmp(g->refusals[i].text, text) != 0) continue;
    g->refusals[i].nodes++;
    return;
  }
  CG_APPEND(g, cg_refusal, g->refusals, g->refusal_count, (cg_refusal){text, 1});
}

static number element_text(const tw_tensor *array, size_t index) {
  if (array->type == TWITE_F32) return float_text(((const float *)array->data)[index]);
  const int64_t value = tw_int_at(array, index);
  number digits = {"INT64_MIN"};
  if (value != INT64_MIN) snprintf(digits.text, sizeof digits.text, "%" PRId64, value);
  return digits;
}

const char *cg_array(cg *g, const char *label, twite_type type, const void *data, size_t count) {
  const size_t bytes = count * tw_type_size(type);
  for (size_t i = 0; i < g->constant_count; i++) {
    const cg_constant *other = &g->constants[i];
    if (other->type == type && other->bytes == bytes &&
        (!bytes || !memcmp(other->data, data, bytes)))
      return other->name;
  }
  g->constant_bytes += bytes;
  if (g->constant_bytes > CG_MOST_BYTES)
    cg_fail(g, TWITE_LIMIT, "its constants are over the limit of %d bytes", CG_MOST_BYTES);
  const char *name = cg_format(g, "%s%zu", label, g->constant_count);
  CG_APPEND(g, cg_constant, g->constants, g->constant_count,
            (cg_constant){name, type, data, bytes});
  const tw_tensor array = {.type = type == TWITE_BOOL ? TWITE_U8 : type, .data = (void *)data};
  cg_print(g, &g->arrays, "static const %s%s %s[%zu] MC_ALIGNED = {%s",
           type == TWITE_F32 ? "float" : twite_type_name(array.type), type == TWITE_F32 ? "" : "_t",
           name, tw_max(count, 1), count ? "" : "0");
  size_t line_start = 0;
  for (size_t i = 0; i < count; i++) {
    if (i == 0 || g->arrays.size - line_start > 84) {
      line_start = g->arrays.size;
      cg_print(g, &g->arrays, "\n    ");
    }
    cg_print(g, &g->arrays, "%s,", element_text(&array, i).text);
  }
  cg_print(g, &g->arrays, "};\n");
  return name;
}
