// What depends on the CPU and the width of an address: offsets, sizes, atomics and the float mode.
#include "driver.h"
#include "host.h"

#include "base/os/files.h"
#include "base/os/system.h"
#include "base/pool.h"
#include "cpu/isa.h"

#include <fenv.h>
#include <string.h>
#include <unistd.h>

#if defined(__arm__) && defined(__linux__)
#include <sys/auxv.h>
#endif

static const char DEMO[] = "demo/fashion.tflite";
enum { PIXELS = 28 * 28, CLASSES = 10 };

static void classify(twite_model *model, uint8_t scores[CLASSES]) {
  twite_session *session = NULL;
  need(!twite_session_create(model, NULL, &session, NULL), "create a session");
  uint8_t *pixels = twite_session_input_data(session, 0);
  for (size_t i = 0; i < PIXELS; i++) pixels[i] = (uint8_t)(i * 7);
  need(!twite_session_run(session, NULL), "run");
  memcpy(scores, twite_tensor_data(twite_session_output(session, 0)), CLASSES);
  twite_session_free(session);
  twite_model_free(model);
}

// The file is sparse. The offsets lie on a small page only, on none, and beyond a 32-bit off_t:
// below 2^32 for a 32-bit CPU, as qemu 7 drops the higher bits there.
static void a_model_opens_at_any_offset(void) {
  tw_mapping demo;
  twite_model *model = NULL;
  uint8_t wanted[CLASSES], got[CLASSES];
  need(!tw_map_file(DEMO, &demo, NULL) && !twite_model_open(DEMO, NULL, &model, NULL), "open");
  classify(model, wanted);
  const uint64_t offsets[] = {4096, 70001, ((uint64_t)1 << (sizeof(size_t) == 4 ? 31 : 32)) + 12};
  for (size_t i = 0; i < TW_LENGTH(offsets); i++) {
    char folder[HOST_PATH], path[HOST_PATH];
    host_make_folder(folder);
    const int file = host_create(host_join(path, folder, "package"));
    need(lseek(file, (off_t)offsets[i], SEEK_SET) > 0 &&
             write(file, demo.bytes, demo.size) == (ssize_t)demo.size &&
             lseek(file, 1, SEEK_SET) == 1,
         "write a package");
    need(!twite_model_open_descriptor(file, offsets[i], i ? demo.size : 0, NULL, &model, NULL),
         "open at an offset");
    need(lseek(file, 0, SEEK_CUR) == 1 && close(file) == 0, "keep the file's position");
    host_remove_folder(folder);
    classify(model, got);
    need(memcmp(got, wanted, CLASSES) == 0, "get the same scores from an offset");
  }
  tw_unmap(&demo);
}

static void sizes_do_not_wrap(void) {
  const twite_model_options options = {sizeof options, .memory_limit = 16 << 20};
  twite_model *model = NULL;
  twite_session *session = NULL;
  need(!twite_model_open(DEMO, &options, &model, NULL) &&
           !twite_session_create(model, NULL, &session, NULL),
       "open");
  // In 32 bits these would come to one picture, or to none.
  const int64_t batches[] = {((int64_t)1 << 32) + 1, ((int64_t)1 << 28) + 1, 1 << 28};
  for (size_t i = 0; i < TW_LENGTH(batches); i++)
    need(twite_session_resize_input(session, 0, (int64_t[]){batches[i], 28, 28, 1}, 4, NULL) ==
             TWITE_LIMIT,
         "refuse a batch that is over the limit");
  need(!twite_session_run(session, NULL), "run after a refusal");
  twite_session_free(session);
  twite_model_free(model);
}

static void mark(const void *marks, size_t index, size_t worker) {
  (void)worker;
  ((uint8_t *)marks)[index]++;
}

static void the_pool_takes_more_tasks_than_16_bits_count(void) {
  static uint8_t marks[140000];
  tw_heap heap;
  tw_heap_init(&heap, NULL, 0);
  tw_pool pool;
  need(!tw_pool_open(&pool, &(twite_pool_options){.threads = 3}, 1, &heap, NULL), "start a pool");
  tw_parallel_for(&pool, sizeof marks, mark, marks);
  tw_pool_close(&pool);
  for (size_t i = 0; i < sizeof marks; i++) need(marks[i] == 1, "run each task once");
}

static __attribute__((noinline)) bool rounds_up(void) {
  volatile float one = 1, tiny = 0x1p-60F;
  volatile float sum = one + tiny;
  return sum > 1;
}

static __attribute__((noinline)) bool flushes(void) {
  volatile float least_normal = 0x1p-126F;
  volatile float half = least_normal / 2;
  return half == 0;
}

static void the_float_mode_is_set_and_restored(void) {
  (void)fesetround(FE_UPWARD);
  const uint64_t mode = tw_float_mode_enter();
  need(!rounds_up(), "round to nearest");
  need(!flushes(), "keep subnormals");
#ifdef __x86_64__
  tw_flush_subnormals(true);
  need(flushes() && tw_flushes_subnormals(), "flush subnormals");
#endif
  tw_float_mode_restore(mode);
  need(rounds_up() && !flushes(), "restore the caller's mode");
  (void)fesetround(FE_TONEAREST);
}

// TWITE_ISA is only a cap, so a build that had lost NEON would pass every other test.
static void neon_is_used_where_the_cpu_has_it(void) {
#if defined(__arm__) && defined(__linux__)
  const tw_isa *isa = NULL;
  need(!tw_choose_isa(NULL, tw_probe_processor().features, &isa, NULL), "choose a set");
  need(strcmp(isa->name, getauxval(AT_HWCAP) & HWCAP_ARM_NEON ? "neon" : "portable") == 0,
       "use NEON just where the CPU has it");
#endif
}

int main(void) {
  neon_is_used_where_the_cpu_has_it();
  a_model_opens_at_any_offset();
  sizes_do_not_wrap();
  the_pool_takes_more_tasks_than_16_bits_count();
  the_float_mode_is_set_and_restored();
  return 0;
}
