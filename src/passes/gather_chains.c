// A step can only fuse nodes that are next to each other, and converters often interleave branches.
// So a product, and the pointwise nodes after it, wait until just before the one node that reads
// them.
#include "passes/passes.h"

#include "ops/conv.h"
#include "ops/matmul.h"

#include <string.h>

// For the node that has this tensor as its first output.
typedef struct chain_link {
  tw_node *previous; // In its chain.
  size_t place;      // From 1, if it may wait for its reader.
  bool waits;
} chain_link;

static chain_link *link_of(chain_link *links, const tw_node *node) {
  return &links[node->out[0]->id];
}

// Of the sources that may wait for the node, the last. None may pass the node at `barrier`.
static tw_node *find_previous(chain_link *links, const tw_node *node, size_t barrier) {
  const size_t candidates =
      tw_has(node, TW_OP_POINTWISE) ? node->in_count : node->op == &tw_op_conv;
  tw_node *found = NULL;
  for (size_t i = 0, latest = barrier; i < candidates; i++) {
    if (!node->in[i] || links[node->in[i]->id].place <= latest) continue;
    latest = links[node->in[i]->id].place;
    found = node->in[i]->producer;
  }
  return found;
}

static void link_chains(const tw_graph *graph, chain_link *links) {
  for (size_t n = 0, barrier = 0; n < graph->node_count; n++) {
    const tw_node *node = graph->nodes[n];
    if (node->partition || tw_has(node, TW_OP_EFFECTS)) barrier = n + 1;
    if (barrier > n || node->out_count != 1) continue;
    chain_link *own = link_of(links, node);
    own->previous = find_previous(links, node, barrier);
    if (own->previous) link_of(links, own->previous)->waits = true;
    const bool is_product = node->op == &tw_op_conv || node->op == &tw_op_matmul;
    if ((is_product || own->previous) && node->out[0]->uses == 1) own->place = n + 1;
  }
}

static tw_node *previous_of(chain_link *links, const tw_node *node) {
  return node->out_count ? link_of(links, node)->previous : NULL;
}

twite_status tw_gather_chains(tw_graph *graph, twite_error *error) {
  tw_heap *heap = graph->module->region.heap;
  const size_t bytes = (graph->tensor_count + 1) * sizeof(chain_link);
  chain_link *links = tw_heap_allocate(heap, bytes);
  if (!links) return tw_no_memory(error);
  memset(links, 0, bytes);
  link_chains(graph, links);
  for (size_t n = 0, placed = 0; n < graph->node_count; n++) {
    tw_node *last = graph->nodes[n];
    if (last->out_count && link_of(links, last)->waits) continue;
    for (const tw_node *node = last; node; node = previous_of(links, node)) placed++;
    size_t at = placed;
    for (tw_node *node = last; node; node = previous_of(links, node)) graph->nodes[--at] = node;
  }
  tw_heap_release(heap, links, bytes);
  return TWITE_OK;
}
