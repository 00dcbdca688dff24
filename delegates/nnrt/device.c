#include "device.h"

#include "delegates/common/library.h"
#include "delegates/common/options.h"

#include <stdio.h>

twite_status nnrt_check(OH_NN_ReturnCode code, const char *function, twite_error *error) {
  static const char *const causes[] = {
      [1] = "it failed",           "a parameter is invalid",   "there is no memory",
      "that is not permitted",     "a pointer is null",        "a file is invalid",
      "the device is unavailable", "a path is invalid",        "it timed out",
      "that is not supported",     "the connection was lost",  "the cache could not be saved",
      "a shape is dynamic",        "the device is unavailable"};
  if (code == OH_NN_SUCCESS) return TWITE_OK;
  const twite_status status = code == OH_NN_MEMORY_ERROR ? TWITE_NO_MEMORY : TWITE_SYSTEM;
  return delegate_fail(error, status, "%s: %s (%d)", function,
                       (size_t)code < sizeof causes / sizeof *causes ? causes[code] : causes[1],
                       (int)code);
}

static twite_status load(const twite_setup *setup, nnrt_device *device, twite_error *error) {
#define SYMBOL(result, name, parameters) DELEGATE_SYMBOL(nnrt_api, name),
  static const delegate_symbol symbols[] = {NNRT_FUNCTIONS(SYMBOL){0}};
  // It depends on libneural_network_core.so, which has the rest of the functions.
  static const char *const names[] = {"libneural_network_runtime.so", NULL};
  static const delegate_library library = {"NNRt", "library", names, symbols};
  device->setup = setup;
  return delegate_load(setup, &library, &device->api, error);
}

typedef void visitor(void *context, size_t id, const twite_device *device);

static twite_status visit(const nnrt_device *library, visitor *found, void *context,
                          twite_error *error) {
  const size_t *ids = NULL;
  uint32_t count = 0;
  DELEGATE_TRY(NNRT_CALL(library, error, OH_NNDevice_GetAllDevicesID, &ids, &count));
  for (uint32_t i = 0; i < count; i++) {
    const char *name = NULL;
    OH_NN_DeviceType type;
    DELEGATE_TRY(NNRT_CALL(library, error, OH_NNDevice_GetName, ids[i], &name));
    DELEGATE_TRY(NNRT_CALL(library, error, OH_NNDevice_GetType, ids[i], &type));
    if (strncmp(name, "HIAI_F", 6) == 0) continue; // It takes only precompiled models.
    // NNRt has no call for versions. A device's name ends with its driver's.
    twite_device device = {.driver = "NNRt, twite-nnrt " TWITE_VERSION};
    static const char *const kinds[] = {"other", "cpu", "gpu", "npu"};
    if (strncmp(name, "NPU_", 4) == 0) type = OH_NN_ACCELERATOR;
    (void)snprintf(device.name, sizeof device.name, "%s", name);
    (void)snprintf(device.kind, sizeof device.kind, "%s", kinds[(size_t)type < 4 ? type : 0]);
    found(context, ids[i], &device);
  }
  return TWITE_OK;
}

typedef struct listing {
  void (*found)(void *context, const twite_device *device);
  void *context;
} listing;

static void list(void *context, size_t id, const twite_device *device) {
  (void)id;
  const listing *to = context;
  to->found(to->context, device);
}

twite_status nnrt_devices(const twite_setup *setup,
                          void (*found)(void *context, const twite_device *device), void *context,
                          twite_error *error) {
  nnrt_device library;
  DELEGATE_TRY(load(setup, &library, error));
  return visit(&library, list, &(listing){found, context}, error);
}

typedef struct search {
  const char *wanted; // Null for an NPU.
  bool is_found;
  size_t id;
  twite_device device;
  char others[1024];
} search;

static void consider(void *context, size_t id, const twite_device *device) {
  search *it = context;
  const size_t used = strlen(it->others);
  (void)snprintf(it->others + used, sizeof it->others - used, "%s%s", used ? ", " : "",
                 device->name);
  if (it->is_found) return;
  if (it->wanted ? !strcasestr(device->name, it->wanted) : strcmp(device->kind, "npu") != 0) return;
  it->is_found = true;
  it->id = id;
  it->device = *device;
}

twite_status nnrt_open(const twite_setup *setup, nnrt_device *device, twite_device *description,
                       twite_error *error) {
  static const char *const precisions[] = {"f32", "f16", NULL}, *const switches[] = {"off", "on",
                                                                                     NULL};
  static const char *const modes[] = {"default", "low", "medium", "high", "extreme", NULL};
  size_t precision, quantized, mode;
  DELEGATE_TRY(delegate_choice(setup, "precision", precisions, &precision, error));
  DELEGATE_TRY(delegate_choice(setup, "quantized", switches, &quantized, error));
  DELEGATE_TRY(delegate_choice(setup, "performance", modes, &mode, error));
  DELEGATE_TRY(load(setup, device, error));
  search found = {twite_option(setup, "device", NULL)};
  DELEGATE_TRY(visit(device, consider, &found, error));
  if (!found.is_found)
    return delegate_fail(error, TWITE_UNSUPPORTED, "NNRt has no %s%.100s; its devices are: %s",
                         found.wanted ? "device named " : "NPU", found.wanted ? found.wanted : "",
                         *found.others ? found.others : "none");
  device->id = found.id;
  device->uses_float16 = precision;
  device->takes_quantized = quantized;
  device->performance = (OH_NN_PerformanceMode)mode;
  *description = found.device;
  return TWITE_OK;
}
