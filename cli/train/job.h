// One run of `twite train`, and the parts that it is made of.
#pragma once

#include "../json.h"
#include "examples.h"
#include "flags.h"

typedef struct job {
  const request *asked;
  const training_flags *flags;
  class_list classes;
  examples all;
  twite_trainer *trainer;
  size_t epochs, batch_size, steps_in_epoch;
  // The files beside the tuned model. The record says what the checkpoint was trained on, and how.
  char *labels, *checkpoint, *record;
  cJSON *report; // What --json prints.
} job;

// ---- files.c

// Names the files, and refuses those that cannot or must not be written.
bool check_files(job *j, const runner *model);
bool save_checkpoint(const job *j);
bool load_checkpoint(const job *j);
bool save_tuned(const job *j); // With its labels.
void remove_checkpoint(const job *j);

// ---- record.c

cJSON *describe_settings(const job *j); // Those that decide the weights after each step.
bool save_record(const job *j);
// Refuses to resume a run that had other settings or examples.
bool check_record(const job *j);

// ---- epochs.c

typedef enum ending {
  FINISHED,
  INTERRUPTED, // By a signal. The trainer is between two steps.
  DIVERGED,    // The loss or an update was not finite, and the trainer's weights are of no use.
  FAILED
} ending;
// Goes on from the trainer's count of steps, with a checkpoint after each epoch but the last.
ending run_epochs(job *j);

// ---- signals.c

// From here on, a signal that asks the command to end is only noted.
void defer_signals(void);
bool was_signalled(void);
// If one was noted, ends the process as it would have.
void obey_signal(void);

// ---- report.c

void report_start(job *j);
// `held_out` is ignored if no example is.
void report_epoch(const job *j, size_t epoch, twite_score training, twite_score held_out,
                  double seconds);
void report_end(const job *j, ending how, bool is_saved);
