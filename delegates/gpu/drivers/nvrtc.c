#include "nvrtc.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// NVRTC later asks for a second library by its bare name, which the loader would not find in a
// folder such as pip's. Once that is loaded, the name leads to it.
static void load_builtins_beside(const char *path, const nvrtc *compiler) {
  const char *slash = strrchr(path, '/');
  if (!slash) return;
  char name[4096];
  snprintf(name, sizeof name, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - path), path,
           compiler->major, compiler->minor);
  (void)dlopen(name, RTLD_NOW | RTLD_LOCAL); // If it is needed and absent, NVRTC says so.
}

int nvrtc_target(const nvrtc *compiler, int architecture) {
  int count = 0, known[256], nearest = 0;
  if (compiler->nvrtcGetNumSupportedArchs(&count) || count > 256 ||
      compiler->nvrtcGetSupportedArchs(known))
    return 0;
  for (int i = 0; i < count; i++)
    if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
  return nearest;
}

static twite_status check_architecture(const nvrtc *compiler, int architecture,
                                       twite_error *error) {
  if (nvrtc_target(compiler, architecture)) return TWITE_OK;
  return delegate_fail(error, TWITE_UNSUPPORTED,
                       "NVRTC %d.%d cannot compile for sm_%d; an older one may", compiler->major,
                       compiler->minor, architecture);
}

// A driver runs the machine code of any compiler up to its own major version.
static twite_status check_suits(const nvrtc *compiler, int driver_major, int architecture,
                                twite_error *error) {
  if (compiler->major <= driver_major) return check_architecture(compiler, architecture, error);
  return delegate_fail(error, TWITE_UNSUPPORTED,
                       "NVRTC %d.%d is too new for the driver, which runs CUDA %d: install that "
                       "version's NVRTC, or update the driver",
                       compiler->major, compiler->minor, driver_major);
}

static twite_status load_any(const twite_setup *setup, const char *const *names, nvrtc *compiler,
                             twite_error *error) {
#define SYMBOL(result, function, ...) DELEGATE_SYMBOL(nvrtc, function),
  static const delegate_symbol symbols[] = {NVRTC_FUNCTIONS(SYMBOL){0}};
  DELEGATE_TRY(delegate_load(setup, &(delegate_library){"NVRTC", "library", names, symbols},
                             compiler, error));
  compiler->nvrtcVersion(&compiler->major, &compiler->minor);
  load_builtins_beside(twite_option(setup, "library", ""), compiler);
  return TWITE_OK;
}

twite_status nvrtc_load(const twite_setup *setup, int driver_major, int architecture,
                        nvrtc *compiler, twite_error *error) {
  static const char *const names[] = {"libnvrtc.so.13",
                                      "libnvrtc.so.12",
                                      "libnvrtc.so.11.2",
                                      "libnvrtc.so",
                                      "/usr/local/cuda/lib64/libnvrtc.so",
                                      NULL};
  for (const char *const *name = names; *name; name++)
    if (!load_any(setup, (const char *const[]){*name, NULL}, compiler, error) &&
        !check_suits(compiler, driver_major, architecture, error))
      return TWITE_OK;
  // None suits. Say why of the first that loads, or else name all that were tried.
  DELEGATE_TRY(load_any(setup, names, compiler, error));
  return check_suits(compiler, driver_major, architecture, error);
}

static twite_status failure(const nvrtc *compiler, void *program, int result, twite_error *error) {
  size_t size = 0;
  if (program) compiler->nvrtcGetProgramLogSize(program, &size);
  char *log = size ? calloc(size, 1) : NULL;
  if (log) compiler->nvrtcGetProgramLog(program, log);
  delegate_describe(error, TWITE_SYSTEM, "NVRTC could not compile the kernels (%s): %s",
                    compiler->nvrtcGetErrorString(result), log ? log : "");
  free(log);
  return TWITE_SYSTEM;
}

twite_status nvrtc_compile(const nvrtc *compiler, const char *source, int architecture,
                           nvrtc_binary *binary, twite_error *error) {
  enum { OUT_OF_MEMORY = 1 };
  DELEGATE_TRY(check_architecture(compiler, architecture, error));
  const int target = nvrtc_target(compiler, architecture);
  const bool exact = target == architecture;
  char flag[64];
  snprintf(flag, sizeof flag, "--gpu-architecture=%s_%d", exact ? "sm" : "compute", target);
  void *program = NULL;
  int result = compiler->nvrtcCreateProgram(&program, source, "kernels", 0, NULL, NULL);
  if (!result) result = compiler->nvrtcCompileProgram(program, 1, (const char *[]){flag});
  if (!result)
    result =
        (exact ? compiler->nvrtcGetCUBINSize : compiler->nvrtcGetPTXSize)(program, &binary->size);
  if (!result && !(binary->bytes = malloc(binary->size))) result = OUT_OF_MEMORY;
  if (!result)
    result = (exact ? compiler->nvrtcGetCUBIN : compiler->nvrtcGetPTX)(program, binary->bytes);
  const twite_status status = result ? failure(compiler, program, result, error) : TWITE_OK;
  if (program) compiler->nvrtcDestroyProgram(&program);
  return status;
}
