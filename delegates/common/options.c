#include "options.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

twite_status delegate_choice(const twite_setup *setup, const char *key, const char *const *words,
                             size_t *choice, twite_error *error) {
  const char *value = twite_option(setup, key, words[0]);
  char list[256] = "";
  for (*choice = 0; words[*choice]; ++*choice) {
    if (strcasecmp(value, words[*choice]) == 0) return TWITE_OK;
    const char *joint = *choice == 0 ? "" : words[*choice + 1] ? ", " : " or ";
    const size_t used = strlen(list);
    snprintf(list + used, sizeof list - used, "%s%s", joint, words[*choice]);
  }
  return delegate_fail(error, TWITE_INVALID, "the option %s is '%s', but must be %s", key, value,
                       list);
}

twite_status delegate_number(const twite_setup *setup, const char *key, size_t most, size_t *number,
                             twite_error *error) {
  const char *value = twite_option(setup, key, NULL);
  if (!value) return TWITE_OK;
  const unsigned long long parsed = strtoull(value, NULL, 10);
  if (!*value || value[strspn(value, "0123456789")] || parsed > most)
    return delegate_fail(error, TWITE_INVALID,
                         "the option %s is '%s', but must be a number from 0 to %zu", key, value,
                         most);
  *number = (size_t)parsed;
  return TWITE_OK;
}
