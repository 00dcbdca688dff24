// A model's hold on its delegate: the calls into it, and the programs that it has compiled.
#pragma once

#include "base/os/threads.h"
#include "runtime/delegate/view.h"

typedef struct tw_program {
  struct tw_program *next;
  tw_digest shapes; // What it was compiled for, if the delegate's shapes are fixed.
  void *handle;
  size_t users;
  bool from_cache;
} tw_program;

// Nodes that are adjacent in their graph, but for those that run at resize.
typedef struct tw_partition {
  size_t index; // Among the model's.
  size_t node_count, input_count, output_count;
  tw_tensor **inputs, **outputs;
  tw_program *programs; // The last used comes first. The host's lock guards them.
} tw_partition;

// Where the partitioner put a node.
typedef struct tw_place {
  const char *op, *name, *reason;
  const tw_partition *partition;
} tw_place;

typedef struct tw_host {
  tw_heap *heap;
  twite_delegation asked; // With its own copies of the strings.
  twite_delegate delegate;
  twite_setup setup;
  void *context;
  twite_device device;
  const char *failure; // Why the delegate did not open, if the model fell back.
  bool is_open;
  tw_lock lock;
  tw_partition **partitions;
  tw_place *places;
  size_t partition_count, place_count;
} tw_host;

// Checks the table and the options, and fills in `delegate` and `setup` from `asked`.
twite_status tw_host_check(tw_host *host, twite_error *error);
// `host` starts zeroed, and must be closed even after a failure.
twite_status tw_host_open(tw_host *host, const twite_delegation *asked, tw_region *region,
                          twite_error *error);
void tw_host_close(tw_host *host);
TW_PRINTF(3, 4) void tw_host_log(const tw_host *host, twite_log_level level, const char *text, ...);

// One session's use of a partition. All zero is none.
typedef struct tw_instance {
  tw_program *program;
  void *handle;
} tw_instance;

// Makes the instance fit the shapes, compiling if it must. After a failure there is none.
twite_status tw_instance_fit(tw_host *host, tw_partition *partition, const twite_partition *view,
                             tw_instance *instance, twite_error *cause);
twite_status tw_instance_run(tw_host *host, const tw_instance *instance, const void *const *inputs,
                             void *const *outputs, twite_error *cause);
void tw_instance_free(tw_host *host, tw_instance *instance);

// cache.c: compiles, through the cache if there is one.
twite_status tw_compile(const tw_host *host, const twite_partition *view, tw_program *program,
                        twite_error *cause);
