#include "device.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "delegates/common/options.h"

static twite_status start(engine *e, const twite_setup *setup, ov_names *devices,
                          twite_error *error) {
  e->setup = setup;
  DELEGATE_TRY(openvino_load(setup, &e->api, error));
  DELEGATE_TRY(openvino_check(&e->api, e->api.ov_core_create(&e->core), "start", error));
  return openvino_check(&e->api, e->api.ov_core_get_available_devices(e->core, devices),
                        "list its devices", error);
}

// Empty if the device has no such property.
static void read_property(const engine *e, const char *device, const char *key, char *text,
                          size_t size) {
  char *value = NULL;
  (void)snprintf(text, size, "%s",
                 e->api.ov_core_get_property(e->core, device, key, &value) ? "" : value);
  if (value) e->api.ov_free(value);
}

static const char *const kinds[] = {"npu", "gpu", "cpu", "other"}; // In order of preference.

static size_t kind_of(const char *device) {
  size_t kind = 0;
  while (kind < 3 && strncasecmp(device, kinds[kind], 3) != 0) kind++;
  return kind;
}

static twite_device describe(const engine *e, const char *name) {
  twite_device device = {0};
  char product[160], driver[64];
  read_property(e, name, "FULL_DEVICE_NAME", product, sizeof product);
  read_property(e, name, kind_of(name) ? "GPU_DRIVER_VERSION" : "NPU_DRIVER_VERSION", driver,
                sizeof driver);
  ov_release release = {0};
  const bool has_release = e->api.ov_get_openvino_version(&release) == 0;
  (void)snprintf(device.name, sizeof device.name, "%.64s: %s", name, product);
  (void)snprintf(device.kind, sizeof device.kind, "%s", kinds[kind_of(name)]);
  (void)snprintf(device.driver, sizeof device.driver, "OpenVINO %.100s%s%s",
                 has_release ? release.build : "", *driver ? ", driver " : "", driver);
  if (has_release) e->api.ov_version_free(&release);
  return device;
}

twite_status engine_devices(const twite_setup *setup, void (*found)(void *, const twite_device *),
                            void *context, twite_error *error) {
  engine e = {0};
  ov_names devices = {0};
  const twite_status status = start(&e, setup, &devices, error);
  for (size_t i = 0; !status && i < devices.count; i++) {
    const twite_device device = describe(&e, devices.names[i]);
    found(context, &device);
  }
  if (!status) e.api.ov_available_devices_free(&devices);
  if (e.core) e.api.ov_core_free(e.core);
  return status;
}

static bool computes_in_f32(const engine *e, const char *device) {
  char abilities[256];
  read_property(e, device, "OPTIMIZATION_CAPABILITIES", abilities, sizeof abilities);
  return strstr(abilities, "FP32");
}

// "GPU" also stands for the first of "GPU.0", "GPU.1".
static bool answers_to(const char *device, const char *wanted) {
  const size_t length = strlen(wanted);
  return strncasecmp(device, wanted, length) == 0 && (!device[length] || device[length] == '.');
}

static twite_status choose(engine *e, const ov_names *devices, bool needs_f32, twite_error *error) {
  const char *wanted = twite_option(e->setup, "device", ""), *best = NULL;
  char all[512] = "";
  for (size_t i = 0; i < devices->count; i++) {
    const char *name = devices->names[i];
    (void)snprintf(all + strlen(all), sizeof all - strlen(all), " %s", name);
    if (*wanted && !answers_to(name, wanted)) continue;
    if (needs_f32 && !computes_in_f32(e, name)) {
      if (*wanted)
        return delegate_fail(error, TWITE_UNSUPPORTED,
                             "%s cannot compute in f32: allow less with the option precision=f16",
                             name);
      delegate_log(e->setup, TWITE_LOG_WARNING,
                   "%s is passed over, as it needs the option precision=f16", name);
    } else if (!best || kind_of(name) < kind_of(best)) {
      best = name;
    }
  }
  if (!best)
    return delegate_fail(error, TWITE_UNSUPPORTED, "OpenVINO has no device %s; it has:%s",
                         *wanted ? wanted : "to use", *all ? all : " none");
  (void)snprintf(e->device, sizeof e->device, "%s", best);
  return TWITE_OK;
}

static twite_status set(const engine *e, const char *key, const char *value, twite_error *error) {
  return openvino_check(&e->api, e->api.ov_core_set_property(e->core, e->device, key, value),
                        "take its settings", error);
}

static twite_status configure(engine *e, const twite_setup *setup, twite_error *error) {
  static const char *const precisions[] = {"f32", "f16", "bf16", NULL};
  static const char *const switches[] = {"off", "on", "fast", NULL};
  enum { ON = 1 };
  size_t precision, quantized, threads = 0;
  DELEGATE_TRY(delegate_choice(setup, "precision", precisions, &precision, error));
  DELEGATE_TRY(delegate_choice(setup, "quantized", switches, &quantized, error));
  DELEGATE_TRY(delegate_number(setup, "threads", 1024, &threads, error));
  e->takes_quantized = quantized;
  ov_names devices = {0};
  DELEGATE_TRY(start(e, setup, &devices, error));
  const twite_status status = choose(e, &devices, precision == 0, error);
  e->api.ov_available_devices_free(&devices);
  DELEGATE_TRY(status);
  // Left to itself, it picks bf16 on a CPU that has it, and f16 on a GPU.
  DELEGATE_TRY(set(e, "INFERENCE_PRECISION_HINT", precisions[precision], error));
  if (!answers_to(e->device, "CPU")) return TWITE_OK;
  if (quantized == ON) {
    // Its integer kernels for CPUs can overflow, and drop roundings that the model has.
    DELEGATE_TRY(set(e, "LP_TRANSFORMS_MODE", "NO", error));
    // With VNNI it would also round a product's inputs again, in groups of its own.
    DELEGATE_TRY(set(e, "DYNAMIC_QUANTIZATION_GROUP_SIZE", "0", error));
  }
  char count[24];
  (void)snprintf(count, sizeof count, "%zu", threads);
  return threads ? set(e, "INFERENCE_NUM_THREADS", count, error) : TWITE_OK;
}

twite_status engine_open(const twite_setup *setup, void **context, twite_device *device,
                         twite_error *error) {
  engine *e = calloc(1, sizeof *e);
  if (!e) return delegate_no_memory(error);
  const twite_status status = configure(e, setup, error);
  if (status) {
    engine_close(e);
    return status;
  }
  *device = describe(e, e->device);
  *context = e;
  return TWITE_OK;
}

void engine_close(void *context) {
  engine *e = context;
  if (e->core) e->api.ov_core_free(e->core);
  free(e);
}
