// Lets one thread end the runs that others have begun with the same options. The GIL guards the
// list.
#include "native.h"

static listed_run *runs;
static unsigned runs_fork_count;

// The child of a fork has none of the threads that were running.
static listed_run **first(void) {
  if (runs_fork_count != fork_count) runs = NULL;
  runs_fork_count = fork_count;
  return &runs;
}

PyObject *raise_terminated(void) {
  return raise_error(&(twite_error){TWITE_CANCELLED, "the run was ended by its terminate flag"});
}

bool may_go_on(PyObject *options) {
  if (!options) return true;
  PyObject *flag = PyObject_GetAttrString(options, "terminate");
  const int is_set = flag ? PyObject_IsTrue(flag) : -1;
  Py_XDECREF(flag);
  if (is_set > 0) raise_terminated();
  return !is_set;
}

void list_run(listed_run *run) {
  run->next = *first();
  runs = run;
}

void unlist_run(const listed_run *run) {
  listed_run **link = first();
  while (*link && *link != run) link = &(*link)->next;
  if (*link) *link = run->next;
}

PyObject *cancel_runs(PyObject *module, PyObject *options) {
  (void)module;
  bool found = false;
  for (listed_run *run = *first(); run; run = run->next) {
    if (run->options != options) continue;
    runner_cancel(run->on);
    found = run->is_cancelled = true;
  }
  return PyBool_FromLong(found);
}
