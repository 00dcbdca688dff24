#include "library.h"

#include <dlfcn.h>
#include <stdio.h>

static twite_status bind_symbols(void *handle, const char *name, const delegate_library *library,
                                 void *table, twite_error *error) {
  for (const delegate_symbol *symbol = library->symbols; symbol->name; symbol++) {
    void *function = dlsym(handle, symbol->name);
    if (!function)
      return delegate_fail(error, TWITE_UNSUPPORTED, "%s has no %s: it is too old, or is not %s",
                           name, symbol->name, library->title);
    memcpy((char *)table + symbol->offset, &function, sizeof function);
  }
  return TWITE_OK;
}

twite_status delegate_load(const twite_setup *setup, const delegate_library *library, void *table,
                           twite_error *error) {
  const char *const given[] = {twite_option(setup, library->option, ""), NULL};
  char causes[1536] = "";
  for (const char *const *name = *given[0] ? given : library->names; *name; name++) {
    void *handle = dlopen(*name, RTLD_NOW | RTLD_LOCAL);
    if (handle) return bind_symbols(handle, *name, library, table, error);
    const char *cause = dlerror();
    // Of the many that are simply absent, the names say enough.
    const bool absent =
        !*given[0] && strncmp(cause, *name, strlen(*name)) == 0 && strstr(cause, "No such file");
    const size_t used = strlen(causes);
    snprintf(causes + used, sizeof causes - used, "%s%s", used ? ", " : "", absent ? *name : cause);
  }
  return delegate_fail(error, TWITE_UNSUPPORTED,
                       "cannot load %s (tried %s); install it, or give its path as the option %s",
                       library->title, causes, library->option);
}
