// Making, reading and printing the JSON that the commands give.
#pragma once

#include <cjson/cJSON.h>
#include <stdio.h>
#include <twite/extend.h>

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

double number_in(const cJSON *object, const char *key);
const char *text_in(const cJSON *object, const char *key); // "" if it is absent.
