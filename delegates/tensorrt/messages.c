#include "messages.h"

#include <stdio.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static tensorrt_listener *listeners; // The newest comes first.

void tensorrt_listen(tensorrt_listener *listener, const twite_setup *setup) {
  listener->setup = setup;
  listener->thread = pthread_self();
  listener->cause[0] = 0;
  pthread_mutex_lock(&lock);
  listener->next = listeners;
  listeners = listener;
  pthread_mutex_unlock(&lock);
}

void tensorrt_stop_listening(tensorrt_listener *listener) {
  pthread_mutex_lock(&lock);
  tensorrt_listener **link = &listeners;
  while (*link != listener) link = &(*link)->next;
  *link = listener->next;
  pthread_mutex_unlock(&lock);
}

void tensorrt_report(twite_log_level level, bool is_error, const char *message) {
  pthread_mutex_lock(&lock);
  tensorrt_listener *own = listeners;
  while (own && !pthread_equal(own->thread, pthread_self())) own = own->next;
  for (tensorrt_listener *each = listeners; each; each = each->next) {
    if (own && each != own) continue;
    if (is_error && !each->cause[0]) snprintf(each->cause, sizeof each->cause, "%s", message);
    // Only the lock keeps another thread's listener, and so its model, alive.
    if (!own) delegate_log(each->setup, level, "%s", message);
  }
  pthread_mutex_unlock(&lock);
  if (own) delegate_log(own->setup, level, "%s", message);
}

twite_status tensorrt_fail(const tensorrt_listener *listener, const char *action,
                           twite_error *error) {
  pthread_mutex_lock(&lock);
  delegate_describe(error, TWITE_SYSTEM, "TensorRT could not %s: %s", action,
                    listener->cause[0] ? listener->cause : "it gave no reason");
  pthread_mutex_unlock(&lock);
  return TWITE_SYSTEM;
}
