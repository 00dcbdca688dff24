// What the extension has in place of the libraries that were not there when it was built.
#pragma once

#include <stdio.h>
#include <twite/twite.h>

static inline twite_status refuse(const char *what, const char *packages, twite_error *error) {
  error->status = TWITE_UNSUPPORTED;
  (void)snprintf(error->message, sizeof error->message,
                 "this Twite was built without %s. Install %s (as Debian names them), then install "
                 "Twite again with pip's --force-reinstall --no-cache-dir",
                 what, packages);
  return TWITE_UNSUPPORTED;
}
