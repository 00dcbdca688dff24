// What an open package holds.
#pragma once

#include "budget.h"
#include "store.h"

#include <twite/package.h>

enum { TW_MAX_MODELS = 256 };

typedef struct tw_member {
  const char *name; // Belongs to the manifest.
  twite_model *model;
  tw_content unpacked; // From a zip.
} tw_member;

typedef struct tw_ports {
  twite_port *items;
  size_t count;
} tw_ports;

struct twite_package {
  struct cJSON *manifest;
  tw_member members[TW_MAX_MODELS];
  size_t order[TW_MAX_MODELS], count; // Each model comes after those that feed it.
  tw_ports inputs, outputs;
  tw_ports sources, targets; // The two ends of each connection.
  bool has_ports, is_folder;
  tw_budget budget;
  twite_allocator allocator; // The budget's.
};

// Copies the part of a struct of options that the caller's version has into `ours`, which starts
// as the defaults.
twite_status tw_package_options(const void *given, void *ours, size_t our_size, twite_error *error);
