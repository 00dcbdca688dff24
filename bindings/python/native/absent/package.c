// A package is recognised, so that it is refused by name. As none opens, the rest is never reached.
#include <string.h>
#include <sys/stat.h>
#include <twite/package.h>

#include "absent.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

bool twite_is_package(const char *path) {
  struct stat facts;
  if (stat(path, &facts)) return false;
  FILE *file = S_ISREG(facts.st_mode) ? fopen(path, "rbe") : NULL;
  char start[4];
  const bool is_zip = file && fread(start, sizeof start, 1, file) && !memcmp(start, "PK\3\4", 4);
  if (file) (void)fclose(file);
  return is_zip || S_ISDIR(facts.st_mode);
}

twite_status twite_package_open(const char *path, const twite_model_options *options,
                                twite_package **package, twite_error *error) {
  return refuse("the reader of nnpackages", "libcjson-dev and libzip-dev", error);
}

void twite_package_free(twite_package *package) {}
const twite_model *twite_package_model(const twite_package *package, size_t index) { return NULL; }
const twite_port *twite_package_input(const twite_package *package, size_t index) { return NULL; }
const twite_port *twite_package_output(const twite_package *package, size_t index) { return NULL; }
const char *twite_package_file(const twite_package *package, size_t index) { return NULL; }
bool twite_package_has_ports(const twite_package *package) { return false; }

twite_status twite_pipeline_create(const twite_package *package,
                                   const twite_session_options *options, twite_pipeline **pipeline,
                                   twite_error *error) {
  return TWITE_UNSUPPORTED;
}
void twite_pipeline_free(twite_pipeline *pipeline) {}
twite_session *twite_pipeline_session(const twite_pipeline *pipeline, size_t model) { return NULL; }
void twite_pipeline_set_seed(twite_pipeline *pipeline, const uint64_t *seed) {}
twite_status twite_pipeline_run(twite_pipeline *pipeline, twite_error *error) {
  return TWITE_UNSUPPORTED;
}
