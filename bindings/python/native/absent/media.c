#include <twite/media.h>

#include "absent.h"

twite_status twite_model_packed_file(const twite_model *model, const char *name, size_t limit,
                                     char **bytes, size_t *size, twite_error *error) {
  (void)model, (void)name, (void)limit;
  *bytes = NULL;
  *size = 0;
  return refuse("the reader of packed files", "libzip-dev", error);
}
