// Looking keys up in a constant table.
#pragma once

#include "graph/graph.h"

#define TW_KEYS (TW_NUMBERS | TW_TYPE(STRING))

// Inputs: the keys to find; the two lists that tw_make_dictionary gives; and the one value for a
// key that is not there. Each element of the output is the value of the key at its place.
extern const tw_op tw_op_dictionary;

// Where a key lies in the first of those lists; its length if the key is not there.
size_t tw_dictionary_place(const tw_tensor *list, const tw_tensor *keys, size_t index);

// From constant keys and values, makes two constants of `graph`: the keys as distinct ascending
// codes, and the values in that order. Of equal keys the first counts, or else the last. NaN equals
// NaN.
twite_status tw_make_dictionary(tw_graph *graph, const tw_tensor *keys, const tw_tensor *values,
                                bool last_counts, tw_tensor *table[2], twite_error *error);
