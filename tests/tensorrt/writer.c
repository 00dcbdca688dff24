// A plug-in that takes the nodes that TensorRT's does, and saves the ONNX bytes that NVIDIA's
// parser would get as files that begin with the option "prefix".
#include "delegates/common/fail.h"
#include "delegates/tensorrt/support.h"
#include "export/onnx.h"

#include <stdio.h>
#include <stdlib.h>

static twite_status devices(const twite_setup *setup, void (*found)(void *, const twite_device *),
                            void *context, twite_error *error) {
  (void)setup, (void)found, (void)context, (void)error;
  return TWITE_OK;
}

static twite_status start(const twite_setup *setup, void **context, twite_device *device,
                          twite_error *error) {
  (void)device, (void)error;
  *context = (void *)setup;
  return TWITE_OK;
}

static bool supports(void *setup, const twite_operation *node, twite_error *why) {
  (void)setup;
  return tensorrt_supports(node, why);
}

static twite_status save(void *setup, const twite_partition *partition, const twite_cache *cache,
                         void **program, twite_error *error) {
  (void)cache, (void)program;
  static int count;
  onnx_file file;
  const bool half = strcmp(twite_option(setup, "precision", ""), "f16") == 0;
  DELEGATE_TRY(onnx_write_partition(partition, half, &file, error));
  char path[4096];
  snprintf(path, sizeof path, "%s-%d.onnx", twite_option(setup, "prefix", ""), count++);
  FILE *stream = fopen(path, "wb");
  bool saved = stream && fwrite(file.bytes, file.size, 1, stream);
  if (stream && fclose(stream)) saved = false;
  free(file.bytes);
  return saved ? TWITE_OK : delegate_fail(error, TWITE_SYSTEM, "cannot write %.1000s", path);
}

static twite_status run(void *instance, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  (void)instance, (void)inputs, (void)outputs;
  return delegate_fail(error, TWITE_UNSUPPORTED, "this delegate only writes");
}

const twite_delegate *twite_delegate_entry(void) {
  static const twite_delegate writer = {
      sizeof writer,      TWITE_DELEGATE_VERSION, "writer",
      "prefix precision", .fixed_shapes = true,   .devices = devices,
      .open = start,      .supports = supports,   .compile = save,
      .run = run};
  return &writer;
}
