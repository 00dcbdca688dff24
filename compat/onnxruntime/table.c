// The table of functions, and the library's two exports.
//
// The entries that do no work take no arguments here. In C's calling conventions the caller clears
// those away, so they can stand for functions of any parameters.
#include "objects.h"

typedef void (*entry)(void);

#define FOUR(x) x, x, x, x
#define SPARE(function) FOUR(FOUR(FOUR(FOUR((entry)(function)))))

#define HAS(name, ...)
#define GIVES(result, name, ...)
#define TAKES(name)
#define EMPTY(name)
#define LACKS(name)                                                                                \
  static OrtStatus *lack_##name(void) { return lack(#name); }
#define TABLE(name)                                                                                \
  LACKS(name) static const entry *give_##name(void) {                                              \
    static const entry further[] = {SPARE(lack_##name)};                                           \
    return further;                                                                                \
  }

static OrtStatus *lack(const char *name) {
  return ort_fail(ORT_NOT_IMPLEMENTED, "Twite does not have ONNX Runtime's %s", name);
}

#include "entries.h"

static OrtStatus *lack_newer(void) {
  return lack("entries that are newer than its API version 26");
}

static void *give_null(void) { return NULL; }

#define HAS(name, ...) (entry) ort_##name,
#define GIVES(result, name, ...) (entry) ort_##name,
#define TAKES(name) (entry) give_null,
#define EMPTY(name) (entry) give_null,
#define LACKS(name) (entry) lack_##name,
#define TABLE(name) (entry) give_##name,

// The table only grows from version to version, so one serves them all. The spare entries at its
// end are for programs that were compiled with a later header.
static const entry table[] = {
#include "entries.h"
    SPARE(lack_newer)};

static const void *get_api(uint32_t version) {
  return version >= 1 && version <= NEWEST_API ? table : NULL;
}

// Programs compare this with the least release that they need.
static const char *get_version(void) { return "1.32.0"; }

const char *ort_GetBuildInfoString(void) { return "Twite " TWITE_VERSION; }

OrtStatus *ort_GetAvailableProviders(char ***names, int *count) {
  static char cpu[] = "CPUExecutionProvider", *providers[] = {cpu};
  *names = providers;
  *count = 1;
  return NULL;
}

TWITE_API const OrtApiBase *OrtGetApiBase(void);
const OrtApiBase *OrtGetApiBase(void) {
  static const OrtApiBase base = {.GetApi = get_api, .GetVersionString = get_version};
  return &base;
}

TWITE_API OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options,
                                                                  int use_arena);
OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *options, int use_arena) {
  (void)options, (void)use_arena;
  return NULL;
}
