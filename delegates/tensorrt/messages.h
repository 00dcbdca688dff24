// Takes TensorRT's messages to the model that they concern.
//
// TensorRT keeps one logger for the whole process: the first that it is given. So no model can own
// the logger. Instead each call into TensorRT listens for as long as it lasts.
#pragma once

#include "delegates/common/fail.h"

#include <pthread.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct tensorrt_listener {
  const twite_setup *setup;
  pthread_t thread;
  struct tensorrt_listener *next;
  char cause[1536]; // The first error that it has heard.
} tensorrt_listener;

void tensorrt_listen(tensorrt_listener *listener, const twite_setup *setup);
void tensorrt_stop_listening(tensorrt_listener *listener);

// A message goes to the log of its own thread's listener. One from a thread of TensorRT's goes to
// all listeners, as nothing tells whose it is.
void tensorrt_report(twite_log_level level, bool is_error, const char *message);
// Writes the error "TensorRT could not ACTION", with the cause that the listener has heard.
twite_status tensorrt_fail(const tensorrt_listener *listener, const char *action,
                           twite_error *error);

#ifdef __cplusplus
}
#endif
