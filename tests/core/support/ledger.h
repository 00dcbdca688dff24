// An allocator that counts what is held, from any thread.
#pragma once

#include "base/os/system.h"

#include <stdatomic.h>

typedef struct ledger {
  atomic_size_t bytes;
  bool (*refuses)(void); // Optional.
} ledger;

twite_allocator allocator_of(ledger *l);
// Moves a model from begin_model, with all that it holds, to the ledger.
void enter_in_ledger(twite_model *model, ledger *l);
