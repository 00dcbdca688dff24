// Python runs its signal handlers only between calls, so a handler of ours stands in front of its
// one for SIGINT and cancels the main thread's run. It stays there, because the system calls that
// would put it in and take it out cost more than a small model.
#include "native.h"

#include <signal.h>
#include <stdatomic.h>
#include <time.h>

// signal.signal() displaces the handler, and this is how long that may go unnoticed.
enum { NANOSECONDS_PER_LOOK = 100000 };

static unsigned long main_thread;
static int64_t last_look;
static bool raises; // Python's handler is its default one, so a cancelled run is not wanted.
static void (*_Atomic displaced)(int);
static runner *_Atomic watched;
static atomic_int handlers_running;

PyObject *set_main_thread(PyObject *module, PyObject *identity) {
  (void)module;
  main_thread = PyLong_AsUnsignedLong(identity);
  watched = NULL;
  handlers_running = 0;
  return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static void on_interrupt(int number) {
  displaced(number);
  handlers_running++;
  const runner *running = watched;
  if (running) runner_cancel(running);
  handlers_running--;
}

static bool has_default_handler(void) {
  PyObject *signals = PyImport_ImportModule("_signal");
  PyObject *usual = signals ? PyObject_GetAttrString(signals, "default_int_handler") : NULL;
  PyObject *current = usual ? PyObject_CallMethod(signals, "getsignal", "i", SIGINT) : NULL;
  const bool is_default = current && current == usual;
  if (!current) PyErr_Clear();
  Py_XDECREF(signals);
  Py_XDECREF(usual);
  Py_XDECREF(current);
  return is_default;
}

static void stand_in_front(void) {
  struct sigaction action;
  if (sigaction(SIGINT, NULL, &action) || action.sa_flags & SA_SIGINFO) return;
  void (*const current)(int) = action.sa_handler;
  if (current == on_interrupt || current == SIG_DFL || current == SIG_IGN) return;
  // A later library's handler may call ours in turn, so only the first that was found is displaced.
  if (displaced && current != displaced) return;
  displaced = current;
  raises = has_default_handler();
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, NULL);
}

bool interrupt_watch(runner *running, bool has_state) {
  if (PyThread_get_thread_ident() != main_thread) return false;
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t now = (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
  if (now - last_look > NANOSECONDS_PER_LOOK) {
    last_look = now;
    stand_in_front();
  }
  // A program's own handler may want the run to go on, and one that changes state cannot restart.
  if (has_state && !raises) return false;
  watched = running;
  return true;
}

void interrupt_unwatch(void) {
  watched = NULL;
  while (handlers_running) continue; // On another thread, perhaps still with the runner.
}
