// No generator can be opened, so the module needs none of their other functions.
#include "../native.h"

#include "absent.h"

PyObject *open_generator(PyObject *module, PyObject *arguments) {
  (void)module, (void)arguments;
  twite_error error;
  refuse("twite.generate", "libcjson-dev", &error);
  return raise_error(&error);
}
