#include "placement.h"
#include "json.h"
#include "text.h"

typedef struct totals {
  size_t nodes, delegated, partitions, cached;
} totals;

static totals count_nodes(const runner *model) {
  totals sum = {0};
  twite_placement node;
  for (size_t last = 0; runner_placement(model, sum.nodes, &node); sum.nodes++) {
    sum.delegated += node.partition > 0;
    if (node.partition && node.partition != last) {
      sum.partitions++;
      sum.cached += node.from_cache;
    }
    last = node.partition;
  }
  return sum;
}

void print_placement_summary(FILE *to, text_printer *escape, const runner *model) {
  if (!model->delegate) return;
  const twite_device *device = runner_device(model);
  const totals sum = count_nodes(model);
  escape(to, model->delegate);
  if (!device) {
    fputs(" did not start, so the CPU runs every node\n", to);
    return;
  }
  fputs(" on ", to);
  escape(to, device->name);
  fputs(" (", to);
  escape(to, device->kind);
  fprintf(to, "): %zu of %zu nodes in %zu partition%s", sum.delegated, sum.nodes, sum.partitions,
          plural(sum.partitions));
  if (sum.cached) fprintf(to, ", %zu from the cache", sum.cached);
  fputc('\n', to);
}

// Prints the partition that begins at node `first`, and returns the node after it.
static size_t print_partition(FILE *to, text_printer *escape, const runner *model, size_t first,
                              const twite_placement *head) {
  enum { KINDS = 256 };
  const char *ops[KINDS];
  size_t counts[KINDS] = {0}, kinds = 0, end = first;
  twite_placement node, last = *head;
  for (; runner_placement(model, end, &node) && node.partition == head->partition; end++) {
    size_t k = 0;
    while (k < kinds && strcmp(ops[k], node.op) != 0) k++;
    if (k == kinds && kinds < KINDS) ops[kinds++] = node.op;
    if (k < kinds) counts[k]++;
    last = node;
  }
  fprintf(to, "  partition %zu, up to \"", head->partition);
  escape(to, last.name);
  fputs("\":", to);
  for (size_t k = 0; k < kinds; k++) fprintf(to, "%s %zu %s", k ? "," : "", counts[k], ops[k]);
  fputc('\n', to);
  return end;
}

void print_placement(FILE *to, text_printer *escape, const runner *model) {
  if (!model->delegate) return;
  fputs("delegate: ", to);
  print_placement_summary(to, escape, model);
  twite_placement node;
  for (size_t i = 0; runner_device(model) && runner_placement(model, i, &node);) {
    if (node.partition) {
      i = print_partition(to, escape, model, i, &node);
      continue;
    }
    fprintf(to, "  CPU: %s \"", node.op);
    escape(to, node.name);
    fputs("\": ", to);
    escape(to, node.reason);
    fputc('\n', to);
    i++;
  }
}

void json_add_placement(cJSON *root, const runner *model, bool with_nodes) {
  if (!model->delegate) return;
  cJSON *delegate = cJSON_AddObjectToObject(root, "delegate");
  const totals sum = count_nodes(model);
  json_add_text(delegate, "name", model->delegate);
  if (runner_device(model))
    json_add_device(cJSON_AddObjectToObject(delegate, "device"), runner_device(model));
  cJSON_AddNumberToObject(delegate, "partitions", (double)sum.partitions);
  cJSON_AddNumberToObject(delegate, "cached_partitions", (double)sum.cached);
  cJSON_AddNumberToObject(delegate, "delegated_nodes", (double)sum.delegated);
  cJSON_AddNumberToObject(delegate, "cpu_nodes", (double)(sum.nodes - sum.delegated));
  cJSON *nodes = with_nodes ? cJSON_AddArrayToObject(delegate, "nodes") : NULL;
  twite_placement node;
  for (size_t i = 0; nodes && runner_placement(model, i, &node); i++) {
    cJSON *item = json_append_object(nodes);
    json_add_text(item, "op", node.op);
    json_add_text(item, "name", node.name);
    cJSON_AddNumberToObject(item, "partition", (double)node.partition);
    if (node.reason) json_add_text(item, "reason", node.reason);
  }
}
