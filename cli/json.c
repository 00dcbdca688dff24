#include "json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "text.h"

static void *json_allocate(size_t size) { return must(malloc(size)); }

cJSON *json_begin(void) {
  cJSON_InitHooks(&(cJSON_Hooks){json_allocate, free});
  return cJSON_CreateObject();
}

cJSON *json_text(const char *text, size_t size) {
  char *clean = must_allocate(size + 1, 3), *at = clean;
  for (const char *end = text + size; text < end;) {
    uint32_t code;
    const size_t length = *text ? decode_utf8(text, &code) : 0;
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
    const size_t length = decode_utf8(at, &code);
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

double number_in(const cJSON *object, const char *key) {
  return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

const char *text_in(const cJSON *object, const char *key) {
  const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
  return text ? text : "";
}
