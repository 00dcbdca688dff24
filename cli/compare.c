// `twite compare`: a model beside its original, a delegate beside the CPU, or the fast kernels
// beside the reference.
#include <stdlib.h>

#include "difference.h"
#include "failure.h"
#include "inputs.h"
#include "items.h"
#include "json.h"
#include "placement.h"
#include "tensor_names.h"
#include "text.h"

enum { DEFAULT_TOP = 10 };

// One run of each side, and what was measured of them.
typedef struct trial {
  runner tested, baseline;
  difference *list;
  size_t count;
} trial;

static void trial_close(trial *t) {
  runner_close(&t->tested);
  runner_close(&t->baseline);
  free(t->list);
}

static bool check_ends(const trial *t, bool output) {
  const size_t ours = runner_end_count(&t->tested, output),
               theirs = runner_end_count(&t->baseline, output);
  return ours == theirs || fail("%s has %zu %sput%s, and %s has %zu", t->tested.path, ours,
                                output ? "out" : "in", plural(ours), t->baseline.path, theirs);
}

// Files are prepared for the original. Seeded values are the other's, whose range may be narrower.
static bool load_both(const request *asked, trial *t) {
  runner *first = asked->inputs ? &t->baseline : &t->tested;
  return inputs_load(first, asked) && inputs_copy(first, asked->inputs ? &t->tested : &t->baseline);
}

// Measures the outputs from `first` on.
static bool run_trial(const request *asked, size_t first, trial *t) {
  request plain = *asked;
  plain.delegate = NULL;
  plain.is_repeat = true;
  plain.in_float16 = false;
  plain.model = asked->original ? asked->original : asked->model;
  plain.reference |= !asked->delegate && !asked->original;
  if (!runner_open(&t->tested, asked) || !runner_open(&t->baseline, &plain) ||
      (!first && !items_refuse_outputs(&t->tested)) || !check_ends(t, false) ||
      !check_ends(t, true) || !load_both(asked, t) || !inputs_run(&t->tested) ||
      !inputs_run(&t->baseline))
    return false;
  const double tolerance = asked->tolerance >= 0 ? asked->tolerance : asked->original ? 0.1 : 1e-3;
  const size_t end = runner_end_count(&t->tested, true);
  t->list = must(calloc(end + 1, sizeof *t->list));
  for (size_t i = first; i < end; i++)
    if (!twite_tensor_container(runner_output(&t->tested, i), NULL))
      t->list[t->count++] = measure_difference(runner_output(&t->tested, i),
                                               runner_output(&t->baseline, i), tolerance);
  return true;
}

// Runs again, keeping the tensors that the original has too, or else those that the rewrites would
// have left anyway.
static bool run_inside(const request *asked, size_t outputs, trial *t) {
  tensor_names names = {0};
  request keeping = *asked;
  keeping.is_repeat = true;
  keeping.all_partitions = true; // The copies would otherwise undo every partition.
  bool sound =
      tensor_names_read(asked, asked->model, true, &names) &&
      (asked->original ? tensor_names_narrow(asked, asked->original, true, &names)
                       : tensor_names_narrow(asked, asked->model, asked->reference, &names));
  keeping.kept = names.list;
  sound = sound && run_trial(&keeping, outputs, t);
  tensor_names_free(&names);
  // A converter may give one name to different things.
  size_t kept = 0;
  for (size_t i = 0; i < t->count; i++)
    if (!asked->original || !t->list[i].has_other_shape) t->list[kept++] = t->list[i];
  t->count = kept;
  return sound;
}

// What the tensors on the way show. An index past the last means none.
typedef struct findings {
  size_t first_departure;
  difference nan; // The first input or tensor that has one, if `nans` is not 0.
  const difference **worst_first;
} findings;

static int worst_first(const void *a, const void *b) {
  const difference *first = *(const difference *const *)a, *second = *(const difference *const *)b;
  if (first->error != second->error) return first->error < second->error ? 1 : -1;
  return (first > second) - (first < second);
}

static findings study(const trial *inside, const trial *whole) {
  findings found = {.worst_first =
                        (const difference **)must(calloc(inside->count + 1, sizeof(void *)))};
  while (found.first_departure < inside->count && !inside->list[found.first_departure].departs)
    found.first_departure++;
  for (size_t i = 0; !found.nan.nans && runner_input(&whole->tested, i); i++)
    found.nan =
        measure_difference(runner_input(&whole->tested, i), runner_input(&whole->baseline, i), 0);
  for (size_t i = 0; !found.nan.nans && i < inside->count + whole->count; i++)
    found.nan = i < inside->count ? inside->list[i] : whole->list[i - inside->count];
  for (size_t i = 0; i < inside->count; i++) found.worst_first[i] = &inside->list[i];
  qsort((void *)found.worst_first, inside->count, sizeof(void *), worst_first);
  return found;
}

static void print_worst(const findings *found, size_t count, size_t top) {
  for (size_t i = 0; i < count && i < top && found->worst_first[i]->error > 0; i++) {
    const difference *d = found->worst_first[i];
    if (!i)
      printf("worst first:\n%11s %11s %11s  %-24s %s\n", "error", "largest", "of up to", "shape",
             "tensor");
    printf("%10.3g%% %11.3g %11.3g  %-24s ", 100 * d->error, d->largest, d->size,
           describe_tensor(d->got).text);
    print_escaped(stdout, twite_tensor_name(d->got));
    puts(d->departs ? " (departs)" : "");
  }
}

static void print_text(const request *asked, const trial *whole, const trial *inside,
                       const findings *found, size_t departed) {
  print_placement_summary(stdout, print_escaped, &whole->tested);
  for (size_t i = 0; i < whole->count; i++) {
    printf("output %zu ", i);
    print_difference(&whole->list[i]);
  }
  print_worst(found, inside->count, asked->top ? (size_t)asked->top : DEFAULT_TOP);
  if (!inside->list) {
    puts("the tensors on the way are compared only for the main graph of one model");
  } else if (found->first_departure < inside->count) {
    printf("first to depart, after %zu that agree: ", found->first_departure);
    print_difference(&inside->list[found->first_departure]);
  } else if (asked->original && !inside->count) {
    puts("no tensor on the way has the same name and shape in both models");
  } else {
    printf("all %zu tensors on the way agree%s\n", inside->count,
           departed && !asked->original
               ? " when they are kept, so the cause is in steps that are fused"
               : "");
  }
  if (!found->nan.nans) return;
  fputs("first NaN: \"", stdout);
  print_escaped(stdout, twite_tensor_name(found->nan.got));
  printf("\", %s, at element %zu; it has %zu, and the other side %zu\n",
         describe_tensor(found->nan.got).text, found->nan.first_nan, found->nan.nans,
         found->nan.expected_nans);
}

static void print_json(const request *asked, const trial *whole, const trial *inside,
                       const findings *found) {
  cJSON *root = json_begin(), *outputs = cJSON_AddArrayToObject(root, "outputs");
  for (size_t i = 0; i < whole->count; i++)
    json_add_difference(json_append_object(outputs), &whole->list[i]);
  cJSON *tensors = cJSON_AddArrayToObject(root, "tensors");
  for (size_t i = 0; i < inside->count && (!asked->top || i < (size_t)asked->top); i++)
    json_add_difference(json_append_object(tensors), found->worst_first[i]);
  if (found->first_departure < inside->count)
    json_add_text(root, "first_departure",
                  twite_tensor_name(inside->list[found->first_departure].got));
  if (found->nan.nans) {
    cJSON *item = cJSON_AddObjectToObject(root, "first_nan");
    json_add_tensor(item, found->nan.got);
    cJSON_AddNumberToObject(item, "element", (double)found->nan.first_nan);
  }
  json_add_placement(root, &whole->tested, false);
  json_print_and_free(root);
}

bool compare_command(const request *given, runner *model) {
  (void)model;
  request seeded = *given; // Both sides must draw the same random numbers.
  seeded.has_seed = true;
  const request *asked = &seeded;
  trial whole = {0}, inside = {0};
  bool sound = run_trial(asked, 0, &whole);
  if (sound && !whole.tested.signature && !whole.baseline.signature &&
      !runner_has_ports(&whole.tested) && !runner_has_ports(&whole.baseline))
    sound = run_inside(asked, whole.count, &inside);
  // The files have been opened several times, and all must have been the same.
  sound = sound && runner_check_unchanged(&whole.tested) && runner_check_unchanged(&whole.baseline);
  size_t departed = 0;
  for (size_t i = 0; i < whole.count; i++) departed += whole.list[i].departs;
  if (sound) {
    const findings found = study(&inside, &whole);
    if (asked->json)
      print_json(asked, &whole, &inside, &found);
    else
      print_text(asked, &whole, &inside, &found, departed);
    free((void *)found.worst_first);
    fflush(stdout); // The verdict comes last.
  }
  sound = sound && (!departed || fail("%zu of %zu outputs depart", departed, whole.count));
  trial_close(&inside);
  trial_close(&whole);
  return sound;
}
