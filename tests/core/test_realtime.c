// A run on one thread, the first included, makes no allocation, lock or system call. Nor does
// giving it a frame.
//
// The linker sends the library's calls of the allocator and of the mutex here. System calls are
// caught by the kernel: the run happens in a child that a seccomp filter kills at its first.
#include "support/recipes.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <twite/media.h>
#include <unistd.h>

static size_t calls;

// NOLINTBEGIN(bugprone-reserved-identifier)
#define COUNTED(type, name, parameters, arguments)                                                 \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters { return calls++, __real_##name arguments; }
COUNTED(void *, malloc, (size_t size), (size))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *memory, size_t size), (memory, size))
COUNTED(void, free, (void *memory), (memory))
COUNTED(int, posix_memalign, (void **memory, size_t alignment, size_t size),
        (memory, alignment, size))
COUNTED(int, pthread_mutex_lock, (pthread_mutex_t * mutex), (mutex))
// NOLINTEND(bugprone-reserved-identifier)

enum { CLEAN, MADE_CALLS, FAILED, NO_FILTER, MADE_SYSTEM_CALL };

// Sanitisers make system calls of their own, and qemu-user has no seccomp.
static bool forbid_system_calls(void) {
#if defined(TW_SANITIZED)
  return false;
#else
  struct sock_filter only_exit[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
  };
  const struct sock_fprog filter = {TW_LENGTH(only_exit), only_exit};
  return prctl(PR_SET_DUMPABLE, 0) == 0 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0;
#endif
}

static int watch(bool (*action)(twite_session *), twite_session *session) {
  const pid_t child = fork();
  assert_true(child >= 0);
  if (child == 0) {
    const bool is_filtered = forbid_system_calls();
    calls = 0;
    const bool succeeded = action(session);
    _exit(!succeeded ? FAILED : calls ? MADE_CALLS : is_filtered ? CLEAN : NO_FILTER);
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGSYS ? MADE_SYSTEM_CALL : FAILED;
  return WEXITSTATUS(status);
}

static bool run_twice(twite_session *session) {
  if (twite_session_run(session, NULL)) return false;
  return !twite_session_run(session, NULL);
}

static void expect_quiet(bool (*action)(twite_session *), twite_model *model) {
  twite_session *session = start_session(model, 1, 0);
  const int outcome = watch(action, session);
  if (outcome != NO_FILTER) assert_int_equal(outcome, CLEAN);
  twite_session_free(session);
  twite_model_free(model);
}

static twite_model *open_demo(void) {
  twite_model *model = NULL;
  assert_ok(twite_model_open("demo/fashion.tflite", NULL, &model, &error));
  return model;
}

static void the_demo_model(void **state) {
  (void)state;
  expect_quiet(run_twice, open_demo());
}

static void every_kind_of_kernel(void **state) {
  (void)state;
  recipe *const recipes[] = {
      make_conv,       make_depthwise,  make_transposed,   make_matmul,   make_bottleneck,
      make_binary,     make_unary,      make_byte_chain,   make_pool,     make_mean,
      make_reduce,     make_concat,     make_split,        make_gather,   make_image_resize,
      make_any_resize, make_float_cell, make_integer_cell, make_spectrum, make_computed_filter};
  for (size_t r = 0; r < TW_LENGTH(recipes); r++)
    for (uint64_t seed = 0; seed < 8; seed++)
      expect_quiet(run_twice, build_model(recipes[r], seed, best_isa()));
}

static void state_and_a_loop(void **state) {
  (void)state;
  expect_quiet(run_twice, build_model(make_streaming, 0, best_isa()));
}

#ifdef HAS_PICTURES
static bool give_frames(twite_session *session) {
  static const uint8_t pixels[200 * 100 * 4];
  for (int way = 0; way < 8; way++) {
    const twite_picture frame = {sizeof frame,
                                 pixels,
                                 way & 1 ? TWITE_NV12 : TWITE_RGBA,
                                 200,
                                 100,
                                 .filter = way >> 1 & 1,
                                 .crop.angle = way & 4 ? 20 : 0};
    if (twite_session_set_picture(session, 0, &frame, NULL)) return false;
  }
  return true;
}
#endif

static void frames(void **state) {
  (void)state;
#ifdef HAS_PICTURES
  expect_quiet(give_frames, open_demo());
#else
  skip();
#endif
}

static bool grow_input(twite_session *session) {
  return !twite_session_resize_input(session, 0, (int64_t[]){9, 28, 28, 1}, 4, NULL);
}

static bool take_lock(twite_session *session) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  return session && pthread_mutex_lock(&mutex) == 0;
}

static bool ask_the_kernel(twite_session *session) { return session && getppid() >= 0; }

static void the_watch_catches_each_kind(void **state) {
  (void)state;
  twite_model *model = open_demo();
  twite_session *session = start_session(model, 1, 0);
  const int growing = watch(grow_input, session), asking = watch(ask_the_kernel, session);
  assert_true(growing == MADE_CALLS || growing == MADE_SYSTEM_CALL);
  assert_int_equal(watch(take_lock, session), MADE_CALLS);
  twite_session_free(session);
  twite_model_free(model);
  if (asking == NO_FILTER) skip();
  assert_int_equal(asking, MADE_SYSTEM_CALL);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(the_watch_catches_each_kind),
                                     cmocka_unit_test(the_demo_model),
                                     cmocka_unit_test(every_kind_of_kernel),
                                     cmocka_unit_test(state_and_a_loop), cmocka_unit_test(frames)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
