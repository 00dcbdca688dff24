// A delegate that interprets a few float operators, counts its calls and fails on request.
#pragma once

#include "graphs.h"

typedef enum mock_call { NOWHERE, OPEN, COMPILE, IMPORT, CREATE, RESIZE, RUN, CALLS } mock_call;

typedef struct mock {
  twite_delegate table;
  twite_delegation delegation;
  uint64_t refused; // A bit for each node, by the number that is its output's name.
  mock_call fails;
  const char *driver;
  twite_session *cancels; // It cancels this session from its `run`.
  atomic_size_t calls[CALLS], live, running, most_running, warnings;
  char warning[256]; // The last.
} mock;

// Makes it a working delegate that takes all that it can, and keeps every partition.
void mock_init(mock *m);
// Builds a model from begin_model, with the mock if it has room for a host. A failure frees it.
twite_status finish_model(twite_model *model, const mock *m, twite_error *error);
twite_status mock_open(mock *m, recipe *make, uint64_t seed, twite_model **result,
                       twite_error *error);
// A float tensor whose name is the next node's number.
tw_tensor *add_numbered(builder *b);
// Up to 60 nodes on [rows, 4] floats: branches, views, shape arithmetic, splits, shapes that only
// the run can tell, and a variable.
recipe make_tangle;
// Runs both, on so many rows of the same values unless that is negative, and compares them.
void assert_same_run(twite_session *session, twite_session *reference, int64_t rows);
