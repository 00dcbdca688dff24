// The part of OpenVINO's C interface that the delegate calls. A status of 0 is success.
#pragma once

#include "delegates/common/fail.h"

typedef struct ov_core ov_core;
typedef struct ov_model ov_model;
typedef struct ov_compiled_model ov_compiled_model;
typedef struct ov_infer_request ov_infer_request;
typedef struct ov_tensor ov_tensor;

typedef struct ov_release {
  const char *build, *description;
} ov_release;

typedef struct ov_names {
  char **names;
  size_t count;
} ov_names;

typedef struct openvino {
  const char *(*ov_get_last_err_msg)(void);
  void (*ov_free)(const char *text);
  int (*ov_get_openvino_version)(ov_release *release);
  void (*ov_version_free)(ov_release *release);

  int (*ov_core_create)(ov_core **core);
  void (*ov_core_free)(ov_core *core);
  int (*ov_core_get_available_devices)(const ov_core *core, ov_names *devices);
  void (*ov_available_devices_free)(ov_names *devices);
  int (*ov_core_get_property)(const ov_core *core, const char *device, const char *key,
                              char **value);
  int (*ov_core_set_property)(const ov_core *core, const char *device, ...); // A key and a value.

  int (*ov_core_read_model_from_memory_buffer)(const ov_core *core, const char *bytes, size_t size,
                                               const ov_tensor *weights, ov_model **model);
  void (*ov_model_free)(ov_model *model);
  int (*ov_core_compile_model)(const ov_core *core, const ov_model *model, const char *device,
                               size_t property_words, ov_compiled_model **compiled, ...);
  int (*ov_core_import_model)(const ov_core *core, const char *bytes, size_t size,
                              const char *device, ov_compiled_model **compiled);
  int (*ov_compiled_model_export_model)(const ov_compiled_model *compiled, const char *path);
  void (*ov_compiled_model_free)(ov_compiled_model *compiled);

  int (*ov_compiled_model_create_infer_request)(const ov_compiled_model *compiled,
                                                ov_infer_request **request);
  int (*ov_infer_request_get_input_tensor_by_index)(const ov_infer_request *request, size_t index,
                                                    ov_tensor **tensor);
  int (*ov_infer_request_get_output_tensor_by_index)(const ov_infer_request *request, size_t index,
                                                     ov_tensor **tensor);
  int (*ov_infer_request_infer)(ov_infer_request *request);
  void (*ov_infer_request_free)(ov_infer_request *request);
  int (*ov_tensor_data)(const ov_tensor *tensor, void **data);
  int (*ov_tensor_get_byte_size)(const ov_tensor *tensor, size_t *size);
  void (*ov_tensor_free)(ov_tensor *tensor);
} openvino;

twite_status openvino_load(const twite_setup *setup, openvino *api, twite_error *error);
// Turns a call's status into ours, with the library's own message.
twite_status openvino_check(const openvino *api, int status, const char *doing, twite_error *error);
