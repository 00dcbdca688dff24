#include "text.h"

#include <inttypes.h>
#include <string.h>

size_t decode_utf8(const char *text, uint32_t *code) {
  static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
  const unsigned char *bytes = (const unsigned char *)text;
  *code = bytes[0];
  if (*code < 0x80) return 1;
  if (*code < 0xC0 || *code >= 0xF8) return 0;
  const size_t length = *code < 0xE0 ? 2 : *code < 0xF0 ? 3 : 4;
  *code &= 0x7FU >> length;
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xC0) != 0x80) return 0;
    *code = *code << 6 | (bytes[i] & 0x3F);
  }
  const bool surrogate = *code >= 0xD800 && *code <= 0xDFFF;
  return *code < least[length] || *code > 0x10FFFF || surrogate ? 0 : length;
}

bool moves_the_cursor(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool is_utf8(const char *text) {
  uint32_t code;
  for (size_t length; *text; text += length)
    if (!(length = decode_utf8(text, &code))) return false;
  return true;
}

static void print_text(FILE *to, const char *text, size_t size, const char *markup) {
  for (const char *end = text + size; text < end;) {
    uint32_t code;
    const size_t length = decode_utf8(text, &code);
    if (!length || moves_the_cursor(code)) {
      fprintf(to, "\\x%02x", (unsigned char)*text++);
    } else if (strchr(markup, *text)) {
      fprintf(to, "&#%d;", *text++);
    } else {
      fwrite(text, 1, length, to);
      text += length;
    }
  }
}

void print_escaped_bytes(FILE *to, const char *text, size_t size) {
  print_text(to, text, size, "");
}
void print_escaped(FILE *to, const char *text) { print_escaped_bytes(to, text, strlen(text)); }
void print_html(FILE *to, const char *text) { print_text(to, text, strlen(text), "&<>\"'"); }

amount_text describe_amount(double amount) {
  static const char *const prefixes[] = {"n", "µ", "m", "", "k", "M", "G", "T"};
  size_t power = 3;
  for (; amount >= 999.5 && power + 1 < sizeof prefixes / sizeof *prefixes; power++) amount /= 1000;
  for (; amount > 0 && amount < 0.9995 && power > 0; power--) amount *= 1000;
  amount_text out;
  snprintf(out.text, sizeof out.text, "%.3g %s", amount, prefixes[power]);
  return out;
}

shape_text describe_shape(twite_type type, const int64_t *dims, size_t rank) {
  shape_text out;
  char *at = stpcpy(stpcpy(out.text, twite_type_name(type)), "[");
  for (size_t axis = 0; axis < rank; axis++) {
    if (axis) *at++ = ',';
    if (dims[axis] < 0)
      *at++ = '?';
    else
      at += snprintf(at, 20, "%" PRId64, dims[axis]);
  }
  stpcpy(at, "]");
  return out;
}

static shape_text describe_container(const twite_tensor *tensor) {
  twite_type type;
  const unsigned kind = twite_tensor_container(tensor, &type);
  shape_text out;
  snprintf(out.text, sizeof out.text, "%s%s%s", kind & TWITE_IS_OPTIONAL ? "optional " : "",
           kind & TWITE_IS_SEQUENCE ? "sequence of " : "", twite_type_name(type));
  return out;
}

shape_text describe_tensor(const twite_tensor *tensor) {
  if (twite_tensor_container(tensor, NULL)) return describe_container(tensor);
  return describe_shape(twite_tensor_type(tensor), twite_tensor_dims(tensor),
                        twite_tensor_rank(tensor));
}

shape_text describe_declared(const twite_tensor *tensor) {
  if (twite_tensor_container(tensor, NULL)) return describe_container(tensor);
  int64_t dims[TWITE_MAX_RANK] = {0};
  const size_t rank = twite_tensor_rank(tensor);
  for (size_t axis = 0; axis < rank; axis++)
    dims[axis] = twite_tensor_dim_is_free(tensor, axis) ? -1 : twite_tensor_dims(tensor)[axis];
  return describe_shape(twite_tensor_type(tensor), dims, rank);
}
