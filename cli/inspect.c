// `twite inspect`: what a model takes, gives and is made of.
#include <inttypes.h>

#include "json.h"
#include "metadata.h"
#include "placement.h"
#include "text.h"

typedef struct quantization {
  size_t count, axis;
  const float *scales;
  const int32_t *zero_points;
} quantization;

static quantization quantization_of(const twite_tensor *tensor) {
  quantization q = {0};
  q.count = twite_tensor_quantization(tensor, &q.scales, &q.zero_points, &q.axis);
  return q;
}

static void print_tensors(const runner *model, size_t signature, bool output) {
  const twite_tensor *tensor;
  for (size_t i = 0; (tensor = runner_declared(model, signature, output, i)); i++) {
    printf("  %s %zu \"", output ? "output" : "input", i);
    print_escaped(stdout, twite_tensor_name(tensor));
    printf("\": %s", describe_declared(tensor).text);
    const quantization q = quantization_of(tensor);
    if (q.count == 1) printf(", scale %.9g, zero point %" PRId32, *q.scales, *q.zero_points);
    if (q.count > 1) printf(", %zu scales along axis %zu", q.count, q.axis);
    print_tensor_metadata(runner_tensor_metadata(model, signature, output, i), tensor);
    putchar('\n');
  }
}

static void print_text(const runner *model, const twite_error *unplanned) {
  const runner_facts facts = runner_describe(model);
  printf("format: %s\n", facts.format);
  print_metadata(model);
  for (size_t signature = 0; signature < facts.signatures; signature++) {
    const char *name = runner_signature_name(model, signature);
    fputs(*name ? "signature \"" : "main graph", stdout);
    print_escaped(stdout, name);
    puts(*name ? "\":" : ":");
    print_tensors(model, signature, false);
    print_tensors(model, signature, true);
  }
  puts("operators:");
  const char *name;
  for (size_t i = 0, nodes; (name = runner_operator(model, i, &nodes)); i++) {
    printf("  %5zu ", nodes);
    print_escaped(stdout, name);
    putchar('\n');
  }
  const char *reason;
  for (size_t i = 0, nodes; (name = runner_unsupported(model, i, &nodes, &reason)); i++) {
    printf("%s  %5zu ", i ? "" : "unsupported:\n", nodes);
    print_escaped(stdout, name);
    if (*reason) fputs(": ", stdout);
    print_escaped(stdout, reason);
    putchar('\n');
  }
  printf("weights: %" PRIu64 " bytes (%sB)\n", facts.weight_bytes,
         describe_amount((double)facts.weight_bytes).text);
  if (facts.variables)
    printf("state: %zu variable%s\n", facts.variables, plural(facts.variables));
  else
    puts("state: none");
  if (model->refusal.status) {
    puts("multiply-adds and arena: unknown, as the model cannot run");
    return;
  }
  if (unplanned) {
    fputs("multiply-adds and arena: unknown for the file's own shapes: ", stdout);
    print_escaped(stdout, unplanned->message);
    putchar('\n');
  } else {
    printf("multiply-adds: %" PRIu64 " (%sMAC)\n", facts.multiplies,
           describe_amount((double)facts.multiplies).text);
    printf("arena: %zu bytes (%sB)\n", facts.arena_bytes,
           describe_amount((double)facts.arena_bytes).text);
  }
  print_placement(stdout, print_escaped, model);
}

static void add_quantization(cJSON *item, quantization q) {
  cJSON *scales = cJSON_AddArrayToObject(item, "scales");
  cJSON *zero_points = cJSON_AddArrayToObject(item, "zero_points");
  for (size_t i = 0; i < q.count; i++) {
    cJSON_AddItemToArray(scales, cJSON_CreateNumber(q.scales[i]));
    cJSON_AddItemToArray(zero_points, cJSON_CreateNumber(q.zero_points[i]));
  }
  if (q.count > 1) cJSON_AddNumberToObject(item, "axis", (double)q.axis);
}

static void add_tensors(cJSON *parent, const runner *model, size_t signature, bool output) {
  cJSON *list = cJSON_AddArrayToObject(parent, output ? "outputs" : "inputs");
  const twite_tensor *tensor;
  for (size_t i = 0; (tensor = runner_declared(model, signature, output, i)); i++) {
    cJSON *item = json_append_object(list);
    json_add_tensor(item, tensor);
    if (twite_tensor_container(tensor, NULL))
      cJSON_AddStringToObject(item, "container", describe_declared(tensor).text);
    cJSON *free_axes = cJSON_AddArrayToObject(item, "free_axes");
    for (size_t axis = 0; axis < twite_tensor_rank(tensor); axis++)
      if (twite_tensor_dim_is_free(tensor, axis))
        cJSON_AddItemToArray(free_axes, cJSON_CreateNumber((double)axis));
    const quantization q = quantization_of(tensor);
    if (q.count) add_quantization(cJSON_AddObjectToObject(item, "quantization"), q);
    json_add_tensor_metadata(item, runner_tensor_metadata(model, signature, output, i), tensor);
  }
}

static void print_json(const runner *model, const twite_error *unplanned) {
  const runner_facts facts = runner_describe(model);
  cJSON *root = json_begin();
  json_add_text(root, "format", facts.format);
  json_add_text(root, "isa", facts.isa);
  json_add_metadata(root, model);
  add_tensors(root, model, model->signature, false);
  add_tensors(root, model, model->signature, true);
  cJSON *signatures = cJSON_AddArrayToObject(root, "signatures");
  for (size_t signature = 0; signature < facts.signatures; signature++) {
    cJSON *item = json_append_object(signatures);
    json_add_text(item, "name", runner_signature_name(model, signature));
    add_tensors(item, model, signature, false);
    add_tensors(item, model, signature, true);
  }
  cJSON *operators = cJSON_AddArrayToObject(root, "operators");
  const char *name;
  for (size_t i = 0, nodes; (name = runner_operator(model, i, &nodes)); i++) {
    cJSON *item = json_append_object(operators);
    json_add_text(item, "name", name);
    cJSON_AddNumberToObject(item, "nodes", (double)nodes);
  }
  cJSON *unsupported = cJSON_AddArrayToObject(root, "unsupported");
  const char *reason;
  for (size_t i = 0, nodes; (name = runner_unsupported(model, i, &nodes, &reason)); i++) {
    cJSON *item = json_append_object(unsupported);
    json_add_text(item, "name", name);
    cJSON_AddNumberToObject(item, "nodes", (double)nodes);
    json_add_text(item, "reason", reason);
  }
  cJSON_AddNumberToObject(root, "variables", (double)facts.variables);
  cJSON_AddNumberToObject(root, "weight_bytes", (double)facts.weight_bytes);
  if (model->refusal.status) {
    json_add_text(root, "error", model->refusal.message);
  } else if (unplanned) {
    json_add_text(root, "arena_error", unplanned->message);
  } else {
    cJSON_AddNumberToObject(root, "multiplies", (double)facts.multiplies);
    cJSON_AddNumberToObject(root, "arena_bytes", (double)facts.arena_bytes);
  }
  if (!model->refusal.status) json_add_placement(root, model, true);
  json_print_and_free(root);
}

bool inspect_command(const request *asked, runner *model) {
  request lenient = *asked;
  lenient.may_describe = lenient.sizes_only = true;
  lenient.keep_metadata = !asked->memory_limit; // Under a limit, that memory is for the model.
  if (!runner_open(model, &lenient)) return false;
  // A model with free dimensions need not run with them at 1, and is still worth describing.
  twite_error error;
  const twite_error *unplanned =
      !model->refusal.status && runner_prepare(model, &error) ? &error : NULL;
  // Any other failure is the delegate's.
  if (unplanned && asked->delegate && error.status != TWITE_INVALID && error.status != TWITE_LIMIT)
    return runner_fail(model, &error);
  (asked->json ? print_json : print_text)(model, unplanned);
  fflush(stdout); // The refusal comes last.
  return !model->refusal.status || runner_fail(model, &model->refusal);
}
