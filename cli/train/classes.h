// The classes of a folder: its subfolders, their files, and the model's output for each.
#pragma once

#include "../folders.h"
#include "../labels.h"
#include "../runner.h"

typedef struct example_class {
  const char *folder, *name;
  path_list files;
  int32_t label; // Its place among the model's scores.
} example_class;

typedef struct class_list {
  example_class *items;
  size_t count;
  path_list folders;
  char *labels; // The text of the tuned model's file of labels.
} class_list;

// Starts from a zeroed list, which must be freed even after a failure.
bool classes_find(class_list *classes, const char *folder);
// These set the labels: for a new last layer, or by the names of the model's own classes.
bool classes_label_anew(class_list *classes);
bool classes_label_as_model(class_list *classes, runner *model, const request *asked);
void classes_free(class_list *classes);
