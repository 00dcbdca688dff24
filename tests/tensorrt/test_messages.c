// TensorRT's one logger serves models that come and go in any order.
#include "delegates/tensorrt/messages.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void count_message(void *count, twite_log_level level, const char *message) {
  (void)level, (void)message;
  ++*(int *)count;
}

static void a_model_that_has_gone_hears_nothing(void **state) {
  (void)state;
  int first = 0, second = 0;
  const twite_setup setups[] = {{.log = count_message, .log_context = &first},
                                {.log = count_message, .log_context = &second}};
  tensorrt_listener listeners[2];
  for (int i = 0; i < 2; i++) tensorrt_listen(&listeners[i], &setups[i]);
  tensorrt_stop_listening(&listeners[0]);
  tensorrt_report(TWITE_LOG_WARNING, false, "a warning");
  tensorrt_report(TWITE_LOG_WARNING, true, "the cause");
  tensorrt_report(TWITE_LOG_WARNING, true, "what follows from it");
  twite_error error;
  assert_int_equal(tensorrt_fail(&listeners[1], "build", &error), TWITE_SYSTEM);
  assert_string_equal(error.message, "TensorRT could not build: the cause");
  tensorrt_stop_listening(&listeners[1]);
  tensorrt_report(TWITE_LOG_WARNING, true, "to nobody");
  assert_int_equal(first, 0);
  assert_int_equal(second, 3);
}

// With a setup it is another model's thread, and without one a thread of TensorRT's own.
static void *report_an_error(void *setup) {
  tensorrt_listener listener;
  if (setup) tensorrt_listen(&listener, setup);
  tensorrt_report(TWITE_LOG_WARNING, true, setup ? "another model's" : "a worker's");
  if (setup) tensorrt_stop_listening(&listener);
  return NULL;
}

static void a_message_goes_to_its_own_thread_if_that_listens(void **state) {
  (void)state;
  int mine = 0, other = 0;
  twite_setup setups[] = {{.log = count_message, .log_context = &mine},
                          {.log = count_message, .log_context = &other}};
  tensorrt_listener listener;
  tensorrt_listen(&listener, &setups[0]);
  for (int i = 0; i < 2; i++) {
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, report_an_error, i ? NULL : &setups[1]), 0);
    pthread_join(thread, NULL);
    assert_int_equal(mine, i);
    assert_int_equal(other, 1);
  }
  assert_string_equal(listener.cause, "a worker's");
  tensorrt_stop_listening(&listener);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_model_that_has_gone_hears_nothing),
      cmocka_unit_test(a_message_goes_to_its_own_thread_if_that_listens)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
