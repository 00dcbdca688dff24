// `twite compare`: a delegate beside the CPU, or the fast kernels beside the reference.
#include <math.h>
#include <stdlib.h>

#include "array.h"
#include "inputs.h"
#include "placement.h"

typedef struct difference {
  bool departs, has_other_shape;
  double largest, size; // The largest difference, and the largest expected magnitude.
  double got, expected; // Where the difference is largest.
  size_t at;
} difference;

static bool same_shape(const array *a, const array *b) {
  return a->type == b->type && a->rank == b->rank &&
         memcmp(a->dims, b->dims, a->rank * sizeof *a->dims) == 0;
}

static difference measure(const twite_tensor *got, const twite_tensor *expected, double tolerance) {
  const array a = array_copy_of(got), b = array_copy_of(expected);
  difference d = {.has_other_shape = !same_shape(&a, &b)};
  for (size_t i = 0; !d.has_other_shape && i < a.count << (a.type == TWITE_C64); i++) {
    const double x = array_number(&a, i), y = array_number(&b, i);
    const double gap = x == y || (isnan(x) && isnan(y)) ? 0 : isnan(x - y) ? INFINITY : fabs(x - y);
    if (isfinite(y)) d.size = fmax(d.size, fabs(y));
    if (gap > d.largest)
      d = (difference){.largest = gap, .size = d.size, .got = x, .expected = y, .at = i};
  }
  const char kind = element_of(b.type).kind;
  const bool is_whole = kind == 'i' || kind == 'u' || kind == 'b';
  const double allowed = twite_tensor_quantization(expected, NULL, NULL, NULL)
                             ? fmax(1, tolerance * d.size)
                         : is_whole ? 0
                                    : tolerance * d.size;
  d.departs = d.has_other_shape || d.largest > allowed;
  free(a.data);
  free(b.data);
  return d;
}

static void print_difference(const twite_tensor *got, const twite_tensor *expected, difference d) {
  putchar('"');
  print_escaped(stdout, twite_tensor_name(expected));
  printf("\", %s: ", describe_tensor(expected).text);
  if (d.has_other_shape)
    printf("departs, as it is %s\n", describe_tensor(got).text);
  else if (d.departs)
    printf("departs by %.3g in values up to %.3g; element %zu is %.9g, not %.9g\n", d.largest,
           d.size, d.at, d.got, d.expected);
  else
    printf("agrees to %.3g in values up to %.3g\n", d.largest, d.size);
}

typedef struct names {
  char **list;
  size_t count;
  const struct names *among; // If set, sorted: no others are collected.
} names;

static int order_names(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static twite_status collect(void *context, const twite_partition *graph, twite_error *error) {
  (void)error;
  names *found = context;
  found->list = (char **)must(calloc(graph->value_count + 1, sizeof *found->list));
  for (size_t n = 0; n < graph->operation_count; n++) {
    for (size_t i = 0; i < graph->operations[n]->output_count; i++) {
      const char *name = graph->operations[n]->outputs[i]->name;
      if (*name && (!found->among || bsearch(&name, found->among->list, found->among->count,
                                             sizeof name, order_names)))
        found->list[found->count++] = must(strdup(name));
    }
  }
  return TWITE_OK;
}

static bool list_names(const request *asked, bool as_read, names *found) {
  const request graph_only = {asked->model, .reference = as_read, .keep_graph = true};
  runner model = {0};
  const bool listed = runner_open(&model, &graph_only) && runner_graph(&model, collect, found);
  runner_close(&model);
  return listed;
}

static void names_free(names *found) {
  for (size_t i = 0; i < found->count; i++) free(found->list[i]);
  free((void *)found->list);
}

static bool run_pair(const request *asked, runner *tested, runner *baseline) {
  request plain = *asked;
  plain.delegate = NULL;
  plain.is_repeat = true;
  plain.reference |= !asked->delegate;
  return runner_open(tested, asked) && inputs_load(tested, asked) && inputs_run(tested) &&
         runner_open(baseline, &plain) && inputs_load(baseline, &plain) && inputs_run(baseline);
}

// Runs again, keeping each of the file's tensors that the rewrites would have left anyway.
static bool search(const request *asked, size_t outputs, bool outputs_agree) {
  names rewritten = {0}, kept = {.among = &rewritten};
  bool sound = list_names(asked, asked->reference, &rewritten);
  if (sound) qsort((void *)rewritten.list, rewritten.count, sizeof(char *), order_names);
  sound = sound && list_names(asked, true, &kept);
  request keeping = *asked;
  keeping.is_repeat = true;
  keeping.kept = kept.list;
  keeping.kept_count = kept.count;
  keeping.all_partitions = true; // The copies would otherwise undo every partition.
  runner tested = {0}, baseline = {0};
  sound = sound && run_pair(&keeping, &tested, &baseline);
  size_t agreed = 0;
  for (; sound && agreed < kept.count; agreed++) {
    const twite_tensor *got = runner_output(&tested, outputs + agreed);
    const twite_tensor *expected = runner_output(&baseline, outputs + agreed);
    const difference d = measure(got, expected, asked->tolerance);
    if (!d.departs) continue;
    printf("first to depart, after %zu that agree: ", agreed);
    print_difference(got, expected, d);
    break;
  }
  if (sound && agreed == kept.count)
    printf("all %zu tensors on the way agree%s\n", agreed,
           outputs_agree ? "" : " when they are kept, so the cause is in steps that are fused");
  runner_close(&tested);
  runner_close(&baseline);
  names_free(&rewritten);
  names_free(&kept);
  return sound;
}

bool compare_command(const request *asked, runner *model) {
  runner baseline = {0};
  const bool ran = run_pair(asked, model, &baseline);
  if (ran) print_placement_summary(model);
  size_t outputs = 0, departed = 0;
  for (const twite_tensor *got; ran && (got = runner_output(model, outputs)); outputs++) {
    const difference d = measure(got, runner_output(&baseline, outputs), asked->tolerance);
    printf("output %zu ", outputs);
    print_difference(got, runner_output(&baseline, outputs), d);
    departed += d.departs;
  }
  runner_close(&baseline);
  if (!ran) return false;
  if (model->signature || runner_has_ports(model))
    puts("the tensors on the way are compared only for the main graph of one model");
  else if (!search(asked, outputs, !departed))
    return false;
  return !departed || fail("%zu of %zu outputs depart", departed, outputs);
}
