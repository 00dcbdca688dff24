#include "api.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "delegates/common/library.h"

#define SYMBOL(name) DELEGATE_SYMBOL(openvino, name)
static const delegate_symbol symbols[] = {SYMBOL(ov_get_last_err_msg),
                                          SYMBOL(ov_free),
                                          SYMBOL(ov_get_openvino_version),
                                          SYMBOL(ov_version_free),
                                          SYMBOL(ov_core_create),
                                          SYMBOL(ov_core_free),
                                          SYMBOL(ov_core_get_available_devices),
                                          SYMBOL(ov_available_devices_free),
                                          SYMBOL(ov_core_get_property),
                                          SYMBOL(ov_core_set_property),
                                          SYMBOL(ov_core_read_model_from_memory_buffer),
                                          SYMBOL(ov_model_free),
                                          SYMBOL(ov_core_compile_model),
                                          SYMBOL(ov_core_import_model),
                                          SYMBOL(ov_compiled_model_export_model),
                                          SYMBOL(ov_compiled_model_free),
                                          SYMBOL(ov_compiled_model_create_infer_request),
                                          SYMBOL(ov_infer_request_get_input_tensor_by_index),
                                          SYMBOL(ov_infer_request_get_output_tensor_by_index),
                                          SYMBOL(ov_infer_request_infer),
                                          SYMBOL(ov_infer_request_free),
                                          SYMBOL(ov_tensor_data),
                                          SYMBOL(ov_tensor_get_byte_size),
                                          SYMBOL(ov_tensor_free),
                                          {0}};

// Packages ship only versioned names, such as libopenvino_c.so.2460. This finds the newest.
static bool find_under(const char *root, size_t length, const char *folders, char path[PATH_MAX]) {
  (void)snprintf(path, PATH_MAX, "%.*s%s/libopenvino_c.so.[0-9]*", (int)length, root, folders);
  glob_t found = {0};
  const bool is_there = length && glob(path, 0, NULL, &found) == 0;
  if (is_there) (void)snprintf(path, PATH_MAX, "%s", found.gl_pathv[found.gl_pathc - 1]);
  globfree(&found);
  return is_there;
}

static bool find_library(char path[PATH_MAX]) {
#define PIP_FOLDER "/lib/python3*/site-packages/openvino/libs"
  static const char *const places[][2] = {{"LD_LIBRARY_PATH", ""},
                                          {"INTEL_OPENVINO_DIR", "/runtime/lib/*"},
                                          {"VIRTUAL_ENV", PIP_FOLDER},
                                          {"CONDA_PREFIX", PIP_FOLDER},
                                          {"CONDA_PREFIX", "/lib"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    const char *list = secure_getenv(places[i][0]);
    for (size_t length; list && *list; list += length + (list[length] == ':')) {
      length = strcspn(list, ":");
      if (find_under(list, length, places[i][1], path)) return true;
    }
  }
  // In a Python package, OpenVINO's is a neighbour.
  Dl_info own;
  const char *slash = dladdr(symbols, &own) ? strrchr(own.dli_fname, '/') : NULL;
  static const char *const near[] = {"/../openvino/libs", "/../../openvino/libs"};
  for (size_t i = 0; slash && i < sizeof near / sizeof *near; i++)
    if (find_under(own.dli_fname, (size_t)(slash - own.dli_fname), near[i], path)) return true;
  static const char *const system[] = {"/local/lib", "/lib64", "/lib", "/lib/*-linux-gnu"};
  for (size_t i = 0; i < sizeof system / sizeof *system; i++)
    if (find_under("/usr", strlen("/usr"), system[i], path)) return true;
  return false;
}

twite_status openvino_load(const twite_setup *setup, openvino *api, twite_error *error) {
  char path[PATH_MAX];
  const char *const names[] = {path, "libopenvino_c.so", NULL};
  const delegate_library library = {"OpenVINO", "library", names + !find_library(path), symbols};
  return delegate_load(setup, &library, api, error);
}

twite_status openvino_check(const openvino *api, int status, const char *doing,
                            twite_error *error) {
  if (!status) return TWITE_OK;
  const char *cause = api->ov_get_last_err_msg();
  delegate_describe(error, TWITE_SYSTEM, "OpenVINO cannot %s: %s", doing,
                    cause ? cause : "it gave no reason");
  for (char *end = error->message; (end = strchr(end, '\n'));) *end = ' ';
  if (cause) api->ov_free(cause);
  return TWITE_SYSTEM;
}
