#include "overrides.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "failure.h"

bool is_named_input(const char *argument) {
  return strchr(argument, '=') && access(argument, F_OK) != 0;
}

static bool is_among(const char *name, char *const *arguments) {
  const size_t length = strlen(name);
  for (; *arguments; arguments++)
    if (strncmp(*arguments, name, length) == 0 && (*arguments)[length] == '=' &&
        is_named_input(*arguments))
      return true;
  return false;
}

char **choose_overridden(const twite_model *model, char *const *arguments, size_t *count) {
  size_t files = 0, places = twite_model_input_count(model, 0), total = 0;
  *count = 0;
  if (!arguments) return NULL;
  for (char *const *argument = arguments; *argument; argument++)
    files += !is_named_input(*argument);
  for (size_t i = 0; twite_model_input(model, 0, i); i++)
    places -= is_among(twite_tensor_name(twite_model_input(model, 0, i)), arguments);
  while (twite_model_overridable(model, total)) total++;
  char **names = must(calloc(total + 1, sizeof *names));
  for (size_t i = 0; i < total; i++) {
    const char *name = twite_tensor_name(twite_model_overridable(model, i));
    const bool is_named = is_among(name, arguments);
    if (is_named || places++ < files) names[(*count)++] = must(strdup(name));
  }
  return names;
}
