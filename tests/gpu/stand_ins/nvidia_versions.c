// What NVIDIA's driver and NVRTC say of their versions, for the choice between compilers. The
// driver's version and the GPU's architecture come from the environment, and NVRTC's from the
// build.
#include <stdlib.h>

enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static int setting(const char *name) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : 0;
}

int cuDriverGetVersion(int *version);
int cuDeviceGetCount(int *count);
int cuDeviceGetAttribute(int *value, int attribute, int device);
int nvrtcVersion(int *major, int *minor);
int nvrtcGetNumSupportedArchs(int *count);
int nvrtcGetSupportedArchs(int *architectures);

int cuDriverGetVersion(int *version) {
  *version = setting("DRIVER_VERSION");
  return 0;
}

int cuDeviceGetCount(int *count) {
  *count = 1;
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  (void)device;
  const int architecture = setting("ARCHITECTURE");
  *value = attribute == CAPABILITY_MAJOR   ? architecture / 10
           : attribute == CAPABILITY_MINOR ? architecture % 10
                                           : 1;
  return 0;
}

int nvrtcVersion(int *major, int *minor) {
  *major = NVRTC_MAJOR;
  *minor = 0;
  return 0;
}

int nvrtcGetNumSupportedArchs(int *count) {
  *count = 2;
  return 0;
}

int nvrtcGetSupportedArchs(int *architectures) {
  architectures[0] = NVRTC_MAJOR < 13 ? 50 : 75;
  architectures[1] = 90;
  return 0;
}
