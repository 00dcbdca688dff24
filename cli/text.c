#include "text.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char failure[8192];

const char *first_failure(void) { return failure; }
void forget_failure(void) { *failure = 0; }

bool fail(const char *format, ...) {
  char message[sizeof failure];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (!*failure && strncmp(message, "note: ", 6) != 0 && strncmp(message, "warning: ", 9) != 0)
    memcpy(failure, message, strlen(message) + 1);
  fputs("twite: ", stderr);
  print_escaped(stderr, message);
  fputc('\n', stderr);
  return false;
}

void *must(void *memory) {
  if (memory) return memory;
  fail("out of memory");
  exit(EXIT_FAILURE);
}

void must_have_room(size_t count, size_t size) {
  twite_error error;
  if (!twite_check_memory(count > SIZE_MAX / size ? SIZE_MAX : count * size, &error)) return;
  fail("%s", error.message);
  exit(EXIT_FAILURE);
}

void *must_allocate(size_t count, size_t size) {
  must_have_room(count, size);
  return must(calloc(count, size));
}

char *formatted(const char *format, ...) {
  char *text;
  va_list arguments;
  va_start(arguments, format);
  const int length = vasprintf(&text, format, arguments);
  va_end(arguments);
  return must(length < 0 ? NULL : text);
}

char *read_file(const char *path, size_t most, size_t *size) {
  FILE *file = fopen(path, "rb");
  struct stat facts;
  if (file && !fstat(fileno(file), &facts) && facts.st_size > 0 && (uint64_t)facts.st_size < most)
    most = (size_t)facts.st_size;
  char *bytes = file ? must(malloc(most + 2)) : NULL;
  if (file) bytes[ *size = fread(bytes, 1, most + 1, file)] = 0;
  if (!file || ferror(file)) {
    fail("cannot read %s: %s", path, strerror(errno));
    free(bytes);
    bytes = NULL;
  }
  if (file) fclose(file);
  return bytes;
}

// The length of the character that `text` starts with, or 0 if that is not well-formed UTF-8.
static size_t decode(const char *text, uint32_t *code) {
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

// Control characters, and those that break a line or turn its direction.
static bool moves_the_cursor(uint32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

bool is_utf8(const char *text) {
  uint32_t code;
  for (size_t length; *text; text += length)
    if (!(length = decode(text, &code))) return false;
  return true;
}

static void print_text(FILE *to, const char *text, size_t size, const char *markup) {
  for (const char *end = text + size; text < end;) {
    uint32_t code;
    const size_t length = decode(text, &code);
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

static void *json_allocate(size_t size) { return must(malloc(size)); }

cJSON *json_begin(void) {
  cJSON_InitHooks(&(cJSON_Hooks){json_allocate, free});
  return cJSON_CreateObject();
}

cJSON *json_text(const char *text, size_t size) {
  char *clean = must_allocate(size + 1, 3), *at = clean;
  for (const char *end = text + size; text < end;) {
    uint32_t code;
    const size_t length = *text ? decode(text, &code) : 0;
    at = length ? stpncpy(at, text, length) : stpcpy(at, "\xEF\xBF\xBD");
    text += length ? length : 1;
  }
  cJSON *item = cJSON_CreateString(clean);
  free(clean);
  return item;
}

void json_add_text(cJSON *object, const char *key, const char *text) {
  cJSON_AddItemToObject(object, key, json_text(text, strlen(text)));
}

void json_add_tensor(cJSON *object, const twite_tensor *tensor) {
  json_add_text(object, "name", twite_tensor_name(tensor));
  json_add_text(object, "type", twite_type_name(twite_tensor_type(tensor)));
  cJSON *shape = cJSON_AddArrayToObject(object, "shape");
  for (size_t axis = 0; axis < twite_tensor_rank(tensor); axis++)
    cJSON_AddItemToArray(shape, cJSON_CreateNumber((double)twite_tensor_dims(tensor)[axis]));
}

void json_add_step(cJSON *object, const twite_step *step) {
  json_add_text(object, "op", step->op);
  json_add_text(object, "kernel", step->kernel);
  cJSON_AddNumberToObject(object, "nodes", (double)step->nodes);
  json_add_tensor(cJSON_AddObjectToObject(object, "output"), step->output);
  cJSON_AddNumberToObject(object, "multiplies", (double)step->multiplies);
  cJSON_AddNumberToObject(object, "bytes", (double)step->bytes);
}

void json_add_device(cJSON *object, const twite_device *device) {
  json_add_text(object, "name", device->name);
  json_add_text(object, "kind", device->kind);
  json_add_text(object, "driver", device->driver);
}

cJSON *json_append_object(cJSON *array) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(array, object);
  return object;
}

// cJSON escapes only the controls below the space.
void json_print(FILE *to, const cJSON *object, bool indented) {
  char *text = must(indented ? cJSON_Print(object) : cJSON_PrintUnformatted(object));
  for (const char *at = text; *at;) {
    uint32_t code;
    const size_t length = decode(at, &code);
    if (length && code > ' ' && moves_the_cursor(code))
      fprintf(to, "\\u%04" PRIx32, code);
    else
      fwrite(at, 1, length ? length : 1, to);
    at += length ? length : 1;
  }
  fputc('\n', to);
  free(text);
}

void json_print_and_free(cJSON *object) {
  json_print(stdout, object, true);
  cJSON_Delete(object);
}
