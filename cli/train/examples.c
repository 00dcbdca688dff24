#include "examples.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "../failure.h"
#include "../inputs.h"
#include "../progress.h"
#include "../text.h"
#include "flags.h"
#include "mix.h"
#include "workers.h"

enum { MOST_FAILURES = 10 };

// ---- Preparing

static bool has_common_shape(const examples *all, const twite_tensor *input) {
  return twite_tensor_rank(input) == all->rank &&
         memcmp(twite_tensor_dims(input), all->dims, all->rank * sizeof *all->dims) == 0;
}

// The first file that is prepared sets the shape, and tells what was assumed.
static const void *prepare(examples *all, const char *path) {
  sources from = {.quiet = all->type};
  const bool loaded = inputs_load_with(all->model, all->asked, path, &from);
  free(from.picture.rgb);
  if (!loaded) return NULL;
  const twite_tensor *input = runner_input(all->model, 0);
  if (!all->type) {
    all->type = twite_tensor_type(input);
    all->rank = twite_tensor_rank(input);
    all->bytes = twite_tensor_bytes(input);
    memcpy(all->dims, twite_tensor_dims(input), all->rank * sizeof *all->dims);
  }
  if (!all->bytes) return fail("%s has no values", path), NULL;
  if (has_common_shape(all, input)) return twite_tensor_data(input);
  fail("%s gives %s, and the examples before it %s; give all one shape with --shape", path,
       describe_tensor(input).text, describe_shape(all->type, all->dims, all->rank).text);
  return NULL;
}

// It leaves the trainer at least as much as it takes.
static void reserve_cache(examples *all) {
  const size_t most = all->asked->training->cache_bytes / all->bytes;
  all->cached = most < all->count ? most : all->count;
  while (all->cached && (all->cached > SIZE_MAX / 2 / all->bytes ||
                         twite_check_memory(2 * all->cached * all->bytes, NULL)))
    all->cached /= 2;
  all->cache = shared_allocate(all->cached * all->bytes);
}

static bool read_example(void *context, size_t index) {
  examples *all = context;
  example *wanted = &all->items[index];
  if (wanted->is_read) return true;
  const void *values = prepare(all, wanted->path);
  if (!values) return false;
  if (!all->cache) reserve_cache(all);
  if (index < all->cached) memcpy(all->cache + index * all->bytes, values, all->bytes);
  wanted->digest = mix_bytes(0, values, all->bytes);
  return wanted->is_read = true;
}

// Decoding a photo takes longer than training a last layer on it. So once the first example has
// given the shape, workers read the rest. Any that they fail on is tried here again, to tell why.
static bool prepare_all(examples *all, size_t workers) {
  size_t failures = 0;
  for (size_t i = 0; i < all->count && failures < MOST_FAILURES; i++) {
    failures += !read_example(all, i);
    if (i == 0 && !failures && workers > 1)
      share_work(workers, all->count, MOST_FAILURES, read_example, all);
    if (i + 1 < all->count && !all->items[i + 1].is_read)
      show_progress("reading", i + 1, all->count);
  }
  clear_progress();
  if (failures)
    return fail("%s%zu file%s cannot be used, so nothing was trained",
                failures == MOST_FAILURES ? "at least " : "", failures, plural(failures));
  if (all->cached < all->count)
    fail("note: %zu of %zu examples will be decoded in each epoch; all would fit in an "
         "--example-cache of %.0fM",
         all->count - all->cached, all->count,
         ceil((double)all->count * (double)all->bytes / (1 << 20)));
  return true;
}

const void *example_values(examples *all, size_t index) {
  if (index < all->cached) return all->cache + index * all->bytes;
  const example *wanted = &all->items[index];
  const void *values = prepare(all, wanted->path);
  if (!values || mix_bytes(0, values, all->bytes) == wanted->digest) return values;
  fail("%s has changed since training began", wanted->path);
  return NULL;
}

// ---- Listing

size_t count_held_out(size_t count, double share) {
  return share > 0 ? (size_t)fmin(fmax(round(share * (double)count), 1), (double)count - 1) : 0;
}

static void add_class(examples *all, const example_class *c) {
  size_t *own = all->training.items + all->training.count;
  const size_t count = c->files.count;
  const size_t held = count_held_out(count, all->asked->training->held_out);
  for (size_t i = 0; i < count; i++) {
    own[i] = all->count;
    all->items[all->count++] = (example){c->files.paths[i], c->label};
  }
  shuffle(own, count, mix_bytes(all->asked->seed, c->name, strlen(c->name)));
  all->training.count += count - held;
  memcpy(all->held_out.items + all->held_out.count, own + count - held, held * sizeof *own);
  all->held_out.count += held;
}

bool examples_read(examples *all, const class_list *classes, runner *model, const request *asked,
                   size_t workers) {
  size_t count = 0;
  for (size_t i = 0; i < classes->count; i++) count += classes->items[i].files.count;
  *all = (examples){model, asked, shared_allocate(count * sizeof *all->items),
                    .training.items = must_allocate(count, sizeof(size_t)),
                    .held_out.items = must_allocate(count, sizeof(size_t))};
  for (size_t i = 0; i < classes->count; i++) add_class(all, &classes->items[i]);
  return prepare_all(all, workers);
}

void examples_free(examples *all) {
  shared_free(all->items, all->count * sizeof *all->items);
  free(all->training.items);
  free(all->held_out.items);
  shared_free(all->cache, all->cached * all->bytes);
}
