// The programs that a delegate has compiled for a model, and the sessions' instances of them.
#include "runtime/delegate/host.h"

enum { IDLE_PROGRAMS = 4 }; // For each partition, so that a few shapes can alternate.

// Releases the programs that no session uses, but for the first `spared` of them.
static void release_idle(tw_host *host, tw_partition *partition, size_t spared) {
  size_t idle = 0;
  for (tw_program **link = &partition->programs; *link;) {
    tw_program *program = *link;
    if (program->users || idle++ < spared) {
      link = &program->next;
      continue;
    }
    *link = program->next;
    if (host->delegate.release) host->delegate.release(program->handle);
    tw_heap_release(host->heap, program, sizeof *program);
  }
}

void tw_host_close(tw_host *host) {
  for (size_t i = 0; i < host->partition_count; i++) release_idle(host, host->partitions[i], 0);
  if (host->is_open && host->delegate.close) host->delegate.close(host->context);
}

// Brings the program for these shapes to the front of the list.
static twite_status find_program(tw_host *host, tw_partition *partition,
                                 const twite_partition *view, const tw_digest *shapes,
                                 twite_error *cause) {
  tw_program **link = &partition->programs;
  while (*link && memcmp(&(*link)->shapes, shapes, sizeof *shapes) != 0) link = &(*link)->next;
  tw_program *program = *link;
  if (program) {
    *link = program->next;
  } else {
    release_idle(host, partition, IDLE_PROGRAMS - 1);
    program = tw_heap_allocate(host->heap, sizeof *program);
    if (!program) return tw_no_memory(cause);
    *program = (tw_program){.shapes = *shapes};
    const twite_status status = tw_compile(host, view, program, cause);
    if (status) {
      tw_heap_release(host->heap, program, sizeof *program);
      return status;
    }
  }
  program->next = partition->programs;
  partition->programs = program;
  return TWITE_OK;
}

static void drop(const tw_host *host, tw_instance *instance) {
  if (!instance->program) return;
  if (host->delegate.create && host->delegate.destroy) host->delegate.destroy(instance->handle);
  instance->program->users--;
  *instance = (tw_instance){0};
}

static twite_status fit(tw_host *host, tw_partition *partition, const twite_partition *view,
                        const tw_digest *shapes, tw_instance *instance, twite_error *cause) {
  const twite_delegate *delegate = &host->delegate;
  if (instance->program && memcmp(&instance->program->shapes, shapes, sizeof *shapes) != 0)
    drop(host, instance);
  if (instance->program && delegate->fixed_shapes) return TWITE_OK;
  if (!instance->program) {
    TW_TRY(find_program(host, partition, view, shapes, cause));
    tw_program *program = partition->programs;
    void *handle = program->handle;
    if (delegate->create)
      TW_TRY(tw_error_answer(delegate->create(program->handle, &handle, tw_error_ask(cause)), cause,
                             NULL));
    *instance = (tw_instance){program, handle};
    program->users++;
  }
  if (!delegate->resize) return TWITE_OK;
  return tw_error_answer(delegate->resize(instance->handle, view, tw_error_ask(cause)), cause,
                         NULL);
}

twite_status tw_instance_fit(tw_host *host, tw_partition *partition, const twite_partition *view,
                             tw_instance *instance, twite_error *cause) {
  tw_hash hash = tw_hash_begin();
  if (host->delegate.fixed_shapes) tw_hash_partition(&hash, view, false);
  const tw_digest shapes = tw_hash_end(&hash);
  tw_lock_take(&host->lock);
  const twite_status status = fit(host, partition, view, &shapes, instance, cause);
  if (status) drop(host, instance);
  tw_lock_give(&host->lock);
  return status;
}

twite_status tw_instance_run(tw_host *host, const tw_instance *instance, const void *const *inputs,
                             void *const *outputs, twite_error *cause) {
  if (host->delegate.one_at_a_time) tw_lock_take(&host->lock);
  const twite_status status =
      host->delegate.run(instance->handle, inputs, outputs, tw_error_ask(cause));
  if (host->delegate.one_at_a_time) tw_lock_give(&host->lock);
  return tw_error_answer(status, cause, NULL);
}

void tw_instance_free(tw_host *host, tw_instance *instance) {
  tw_lock_take(&host->lock);
  drop(host, instance);
  tw_lock_give(&host->lock);
}
