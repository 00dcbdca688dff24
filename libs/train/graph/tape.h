// Turning a model's graph, once its shapes are fixed, into one that takes a step of training.
#pragma once

#include "train/graph/expressions.h"
#include "train/trainer.h"

// What is known of one tensor of the forward graph.
typedef struct tr_note {
  bool is_on_path; // It varies smoothly with a parameter.
  tr_parameter *parameter;
  tw_tensor *gradient;              // The sum so far.
  struct tr_debt *debts;            // What is still to be added to that.
  tw_tensor *rows;                  // If set, the gradient is only that of these rows.
  tw_tensor *transposed, *recalled; // Copies that the backward pass has made.
  uint32_t uses_left;
} tr_note;

// It begins with its builder, so that a rule can find the one from the other.
typedef struct tr_tape {
  tw_builder op;
  tw_workspace workspace;
  tw_label label;
  twite_trainer *trainer;
  tw_tensor *const *parameters; // The graph's inputs that are those.
  tr_note *notes;               // By tensor, for those that the graph had when they were made.
  size_t note_count;
} tr_tape;

// ---- tape.c

void tr_tape_begin(tr_tape *tape, twite_trainer *trainer, tw_graph *graph, twite_error *error);
twite_status tr_tape_end(tr_tape *tape);
// Makes new notes, with only `is_on_path`, `parameter` and `uses_left` set. False after a failure.
bool tr_mark_path(tr_tape *tape);
// Has the nodes that are added from now on called after this one.
void tr_label_as(tr_tape *tape, const tw_node *node);

static inline tr_note *tr_note_of(tw_builder *op, const tw_tensor *tensor) {
  return &((tr_tape *)op)->notes[tensor->id];
}
static inline bool tr_wants(tw_builder *op, const tw_tensor *tensor) {
  return tensor && tensor->id < ((tr_tape *)op)->note_count && tr_note_of(op, tensor)->is_on_path;
}

// ---- lower.c

// Has each run check the shapes that only a run can tell. For learning, it also writes out in
// simpler operators the nodes on the path that have no gradient of their own.
void tr_lower(tr_tape *tape, bool learns);
// Each sets a result for every output, or leaves the first null if it cannot.
typedef void tr_lowering(tw_builder *op, const tw_node *node, tw_tensor **results);
tr_lowering tr_lower_recurrent, tr_lower_attention;

// ---- loss.c

typedef struct tr_loss {
  tw_tensor *loss, *right; // The means of the loss and of being right, weighted by the shares.
  size_t classes, terms;   // See tr_program. The terms are those of the whole run.
} tr_loss;

// `shares` is a weight for each example, or one for all.
tr_loss tr_add_loss(tw_builder *op, twite_loss kind, tw_tensor *output, tw_tensor *targets,
                    tw_tensor *shares);

// ---- gradients/backward.c

// Adds the nodes that give the loss's gradient for each parameter to the trainer.
void tr_add_backward(tr_tape *tape, tw_tensor *loss);
