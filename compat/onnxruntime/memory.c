// Allocators, and descriptions of memory. All memory is the CPU's.
#include "objects.h"

#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, ALLOCATOR_VERSION = 26 };

static const char cpu_name[] = "Cpu";

static void *allocate(OrtAllocator *self, size_t size) {
  (void)self;
  return !size || twite_check_memory(size, NULL) ? NULL : os_allocate_aligned(size, ALIGNMENT);
}

static void release(OrtAllocator *self, void *memory) {
  (void)self;
  os_free_aligned(memory);
}

static const OrtMemoryInfo *describe(const OrtAllocator *self) {
  static const OrtMemoryInfo plain = {.allocator_type = OrtDeviceAllocator,
                                      .memory_type = OrtMemTypeDefault};
  (void)self;
  return &plain;
}

OrtAllocator ort_default_allocator = {.version = ALLOCATOR_VERSION,
                                      .Alloc = allocate,
                                      .Free = release,
                                      .Info = describe,
                                      .Reserve = allocate};

OrtStatus *ort_allocate(OrtAllocator *allocator, size_t size, void **memory) {
  *memory = NULL;
  if (!allocator) return REFUSE("the allocator is null");
  if (!size) return NULL;
  *memory = allocator->Alloc(allocator, size);
  return *memory ? NULL : ort_fail(ORT_FAIL, "there is no memory for %zu bytes", size);
}

OrtStatus *ort_give_text(OrtAllocator *allocator, const char *bytes, size_t size, char **copy) {
  void *memory;
  ORT_TRY(ort_allocate(allocator, size + 1, &memory));
  if (!memory) return ort_no_memory(); // The size has wrapped round.
  *copy = memcpy(memory, bytes, size);
  (*copy)[size] = 0;
  return NULL;
}

OrtStatus *ort_GetAllocatorWithDefaultOptions(OrtAllocator **allocator) {
  *allocator = &ort_default_allocator;
  return NULL;
}

OrtStatus *ort_CreateAllocator(const OrtSession *session, const OrtMemoryInfo *memory,
                               OrtAllocator **allocator) {
  (void)session, (void)memory;
  return ort_GetAllocatorWithDefaultOptions(allocator);
}

OrtStatus *ort_GetSharedAllocator(OrtEnv *env, const OrtMemoryInfo *memory,
                                  OrtAllocator **allocator) {
  (void)env, (void)memory;
  return ort_GetAllocatorWithDefaultOptions(allocator);
}

OrtStatus *ort_AllocatorAlloc(OrtAllocator *allocator, size_t size, void **memory) {
  return ort_allocate(allocator, size, memory);
}

OrtStatus *ort_AllocatorFree(OrtAllocator *allocator, void *memory) {
  allocator->Free(allocator, memory);
  return NULL;
}

OrtStatus *ort_AllocatorGetInfo(const OrtAllocator *allocator, const OrtMemoryInfo **memory) {
  *memory = allocator->Info(allocator);
  return NULL;
}

OrtStatus *ort_CreateMemoryInfo(const char *name, OrtAllocatorType allocator_type, int device,
                                OrtMemType memory_type, OrtMemoryInfo **memory) {
  if (strcmp(name, cpu_name) != 0)
    return ort_fail(ORT_NOT_IMPLEMENTED, "Twite has only \"Cpu\" memory, not \"%.200s\"", name);
  *memory = malloc(sizeof **memory);
  if (!*memory) return ort_no_memory();
  **memory = (OrtMemoryInfo){
      .allocator_type = allocator_type, .memory_type = memory_type, .device = device};
  return NULL;
}

OrtStatus *ort_CreateCpuMemoryInfo(OrtAllocatorType allocator_type, OrtMemType memory_type,
                                   OrtMemoryInfo **memory) {
  return ort_CreateMemoryInfo(cpu_name, allocator_type, 0, memory_type, memory);
}

void ort_ReleaseMemoryInfo(OrtMemoryInfo *memory) { free(memory); }

OrtStatus *ort_CompareMemoryInfo(const OrtMemoryInfo *a, const OrtMemoryInfo *b, int *order) {
  const bool is_same = a->allocator_type == b->allocator_type && a->memory_type == b->memory_type &&
                       a->device == b->device;
  *order = is_same ? 0 : -1;
  return NULL;
}

OrtStatus *ort_MemoryInfoGetName(const OrtMemoryInfo *memory, const char **name) {
  (void)memory;
  *name = cpu_name;
  return NULL;
}

OrtStatus *ort_MemoryInfoGetId(const OrtMemoryInfo *memory, int *device) {
  *device = memory->device;
  return NULL;
}

OrtStatus *ort_MemoryInfoGetMemType(const OrtMemoryInfo *memory, OrtMemType *type) {
  *type = memory->memory_type;
  return NULL;
}

OrtStatus *ort_MemoryInfoGetType(const OrtMemoryInfo *memory, OrtAllocatorType *type) {
  *type = memory->allocator_type;
  return NULL;
}

void ort_MemoryInfoGetDeviceType(const OrtMemoryInfo *memory, OrtMemoryInfoDeviceType *type) {
  (void)memory;
  *type = OrtMemoryInfoDeviceType_CPU;
}

static OrtStatus *describe_all(const OrtMemoryInfo **memories, size_t count, size_t expected) {
  if (count != expected) return REFUSE("the model has %zu of them, not %zu", expected, count);
  for (size_t i = 0; i < count; i++) memories[i] = describe(NULL);
  return NULL;
}

OrtStatus *ort_SessionGetMemoryInfoForInputs(const OrtSession *session,
                                             const OrtMemoryInfo **memories, size_t count) {
  return describe_all(memories, count, session->input_count);
}

OrtStatus *ort_SessionGetMemoryInfoForOutputs(const OrtSession *session,
                                              const OrtMemoryInfo **memories, size_t count) {
  return describe_all(memories, count, session->outputs.count);
}

// These objects only tune ONNX Runtime's own memory, so any address serves for them.
static char placeholder;

OrtStatus *ort_CreateArenaCfg(size_t most, int strategy, int first, int waste,
                              OrtArenaCfg **arena) {
  (void)most, (void)strategy, (void)first, (void)waste;
  *arena = (OrtArenaCfg *)&placeholder;
  return NULL;
}

OrtStatus *ort_CreateArenaCfgV2(const char *const *keys, const size_t *values, size_t count,
                                OrtArenaCfg **arena) {
  (void)keys, (void)values, (void)count;
  return ort_CreateArenaCfg(0, 0, 0, 0, arena);
}

OrtStatus *ort_CreatePrepackedWeightsContainer(OrtPrepackedWeightsContainer **container) {
  *container = (OrtPrepackedWeightsContainer *)&placeholder;
  return NULL;
}
