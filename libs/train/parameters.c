#include "train/parameters.h"

#include "train/roles.h"

#include "ops/elementwise/convert.h"
#include "ops/move/gather.h"
#include "ops/move/reshape.h"
#include "ops/spatial/conv.h"

#include <stdlib.h>
#include <string.h>

// ---- Orders

static void transpose_each(const void *from, size_t count, size_t rows, size_t columns, float *to) {
  if (rows == 1 || columns == 1) {
    memcpy(to, from, count * sizeof *to);
    return;
  }
  for (size_t first = 0; first < count; first += rows * columns)
    for (size_t r = 0; r < rows; r++)
      for (size_t c = 0; c < columns; c++)
        memcpy(to + first + c * rows + r,
               (const char *)from + (first + r * columns + c) * sizeof *to, sizeof *to);
}

void tr_to_file_order(const tr_parameter *p, const float *from, float *to) {
  transpose_each(from, p->count, p->columns, p->rows, to);
}

void tr_from_file_order(const tr_parameter *p, const void *from, float *to) {
  transpose_each(from, p->count, p->rows, p->columns, to);
}

// ---- Choosing

// The tensors that are views of one place in the files, which only together can be trained.
typedef struct candidate {
  const tw_tensor *first, *used; // As the file shapes it; the last one that a node reads.
  size_t uses;
  tr_use use;
  bool is_usable, is_chosen;
} candidate;

typedef struct choice {
  const tw_graph *graph;
  const tw_node **readers; // By tensor: the last node that reads it.
  candidate *list;
  size_t count;
} choice;

static int compare_numbers(uintptr_t a, uintptr_t b) { return (a > b) - (a < b); }

static int tensors_by_place(const void *a, const void *b) {
  const tw_tensor *x = *(tw_tensor *const *)a, *y = *(tw_tensor *const *)b;
  const int order = compare_numbers((uintptr_t)x->in_file, (uintptr_t)y->in_file);
  return order ? order : compare_numbers(x->id, y->id);
}

static int candidates_by_layer(const void *a, const void *b) {
  const candidate *x = a, *y = b;
  int order = compare_numbers(x->use.layer, y->use.layer);
  if (!order) order = compare_numbers(tw_elements(y->first), tw_elements(x->first));
  return order ? order : compare_numbers(x->first->id, y->first->id);
}

static int parameters_by_place(const void *a, const void *b) {
  return compare_numbers((uintptr_t)(*(tr_parameter *const *)a)->shown.in_file,
                         (uintptr_t)(*(tr_parameter *const *)b)->shown.in_file);
}

static bool is_stored_floats(const tw_tensor *t, const tr_source *source) {
  return tw_is_constant(t) && t->shape.rank && tw_elements(t) &&
         tw_type_in(t->file_type, TW_FLOATS & ~TW_TYPE(F64)) &&
         tr_source_file_of(source, t->in_file);
}

static void join(candidate *c, const tw_tensor *tensor, const tr_use *use, const tw_node *reader) {
  if (!tensor->uses) return;
  c->used = tensor;
  c->uses += tensor->uses;
  if (use->role > c->use.role) c->use.role = use->role;
  if (!c->use.layer || (use->layer && use->layer < c->use.layer)) c->use.layer = use->layer;
  // 16-bit weights are trained as float32, so the model must widen them at once.
  c->is_usable &= tw_elements(tensor) == tw_elements(c->first) &&
                  tensor->file_type == c->first->file_type &&
                  (tensor->type == TWITE_F32 || (reader && reader->op == &tw_op_cast));
}

static int place_against_candidate(const void *place, const void *other) {
  return compare_numbers((uintptr_t)place, (uintptr_t)((const candidate *)other)->first->in_file);
}

// A branch or a loop would go on with the old values, and the saved file would not. And converters
// store equal bytes once, so a bias of zeros may also be some operator's axis.
static void drop_those_with_other_uses(choice *c, const tr_source *source) {
  const tw_module *module = c->graph->module;
  for (size_t g = 0; g < module->graph_count; g++)
    for (size_t t = 0; t < module->graphs[g]->tensor_count; t++) {
      const tw_tensor *tensor = module->graphs[g]->tensors[t];
      const bool is_called = module->graphs[g] != c->graph && tensor->uses;
      if (!tensor->in_file || !tw_elements(tensor) ||
          (is_stored_floats(tensor, source) && !is_called))
        continue;
      candidate *found =
          bsearch(tensor->in_file, c->list, c->count, sizeof *c->list, place_against_candidate);
      if (found) found->is_usable = false;
    }
  size_t kept = 0;
  for (size_t i = 0; i < c->count; i++)
    if (c->list[i].uses && c->list[i].is_usable) c->list[kept++] = c->list[i];
  c->count = kept;
}

static twite_status find_candidates(choice *c, const tr_source *source, tw_region *scratch,
                                    twite_error *error) {
  const tw_graph *graph = c->graph;
  tr_use *uses = TW_NEW(scratch, tr_use, graph->tensor_count);
  const tw_tensor **stored = TW_NEW(scratch, const tw_tensor *, graph->tensor_count);
  c->readers = TW_NEW(scratch, const tw_node *, graph->tensor_count);
  c->list = TW_NEW(scratch, candidate, graph->tensor_count);
  if (!uses || !stored || !c->readers || !c->list) return tw_no_memory(error);
  tr_find_roles(graph, uses);
  for (size_t n = 0; n < graph->node_count; n++)
    for (size_t i = 0; i < graph->nodes[n]->in_count; i++)
      if (graph->nodes[n]->in[i]) c->readers[graph->nodes[n]->in[i]->id] = graph->nodes[n];
  size_t count = 0;
  for (size_t t = 0; t < graph->tensor_count; t++)
    if (is_stored_floats(graph->tensors[t], source)) stored[count++] = graph->tensors[t];
  qsort((void *)stored, count, sizeof(tw_tensor *), tensors_by_place);
  for (size_t i = 0; i < count;) {
    candidate found = {.first = stored[i], .is_usable = true};
    for (; i < count && stored[i]->in_file == found.first->in_file; i++)
      join(&found, stored[i], &uses[stored[i]->id], c->readers[stored[i]->id]);
    c->list[c->count++] = found;
  }
  drop_those_with_other_uses(c, source);
  qsort(c->list, c->count, sizeof *c->list, candidates_by_layer);
  return TWITE_OK;
}

// A mask has infinities, or numbers that stand for them.
static bool looks_learnt(const tw_tensor *tensor) {
  enum { TOO_LARGE = 10000 };
  for (size_t i = 0, count = tw_elements(tensor); i < count; i++)
    if (!(fabs(tw_float_at(tensor, i)) < TOO_LARGE)) return false;
  return tw_elements(tensor) > 1;
}

static void choose_by_role(const choice *c, size_t last_layers) {
  // Some exporters write every weight into a node. The others do that only with what is not learnt.
  bool lists_weights = false;
  for (size_t i = 0; i < c->count; i++)
    lists_weights |= c->list[i].use.role == TR_WEIGHT && !c->list[i].first->is_literal;
  size_t layers = 0, layer = 0;
  for (size_t i = c->count; i-- > 0;) {
    candidate *it = &c->list[i];
    if (it->use.role == TR_FIXED || (lists_weights && it->first->is_literal) ||
        (it->use.role == TR_OPERAND && !looks_learnt(it->first)))
      continue;
    layers += it->use.layer != layer;
    layer = it->use.layer;
    it->is_chosen = !last_layers || layers <= last_layers;
  }
}

static twite_status choose_by_name(const choice *c, const char *name, twite_error *error) {
  bool is_found = false;
  for (candidate *it = c->list; it < c->list + c->count; it++)
    if (name && (strcmp(it->first->name, name) == 0 || strcmp(it->used->name, name) == 0))
      is_found = it->is_chosen = true;
  if (is_found) return TWITE_OK;
  tw_error_set(error, TWITE_INVALID,
               "no float weight that the output depends on is named \"%.200s\"", name ? name : "");
  for (size_t i = c->count, shown = 0; i-- > 0 && shown < 8; shown++)
    tw_error_append(error, "%s \"%.100s\"", shown ? "," : "; the last are", c->list[i].first->name);
  return TWITE_INVALID;
}

// ---- Loading

static bool is_filter_of(const tw_node *node, const tw_tensor *tensor) {
  return node && (node->op == &tw_op_conv || node->op == &tw_op_conv_transpose) &&
         node->in[TW_WEIGHTS] == tensor && tw_conv_has_filter(node);
}

// The kernels want a filter's channels last, and ONNX has its taps there.
static void choose_order(const candidate *c, const tw_node *reader, tr_parameter *p) {
  p->rows = p->columns = 1;
  if (c->uses > 1 || !is_filter_of(reader, c->used) ||
      ((const tw_conv_attrs *)reader->attrs)->filter.spatial != 2)
    return;
  const tw_shape *shape = &c->used->shape;
  const bool is_depthwise =
      shape->dims[1] == 1 && shape->dims[0] == ((const tw_conv_attrs *)reader->attrs)->groups;
  p->rows = (size_t)shape->dims[!is_depthwise];
  p->columns = tw_count_after(shape, 1);
}

// A piece at a time, so that a large table is never in memory twice.
static twite_status load_values(tr_parameter *p, const tr_source *source, tw_region *region,
                                twite_error *error) {
  enum { PIECE = 1 << 18 };
  p->values = tw_region_block(region, tw_size_mul(p->count, sizeof(float)));
  if (!p->values) return tw_no_memory(error);
  const size_t size = tw_type_size(p->shown.file_type),
               most = tw_round_up(PIECE, p->rows * p->columns);
  for (size_t first = 0; first < p->count; first += most) {
    const size_t count = tw_min(most, p->count - first);
    const void *from = (const char *)p->shown.in_file + first * size;
    tw_tensor piece = {.type = TWITE_F32,
                       .shape = {1, {(int64_t)count}},
                       .data = (void *)from,
                       .timing = TW_CONSTANT,
                       .stored = p->shown.file_type};
    if (piece.stored != TWITE_F32) TW_TRY(tw_tensor_settle(&piece, region->heap, error));
    transpose_each(piece.data, count, p->rows, p->columns, p->values + first);
    tw_buffer_free(&piece.owned, region->heap);
    tr_source_drop_pages(source, from, count * size);
  }
  return TWITE_OK;
}

static twite_status load(const choice *c, const candidate *from, const tr_source *source,
                         tw_region *region, tr_parameter *p, twite_error *error) {
  const tw_tensor *first = from->first;
  const char *name = *first->name ? first->name : from->used->name;
  const tw_node *reader = c->readers[from->used->id];
  const bool is_table = reader && reader->op == &tw_op_gather && reader->in[0] == from->used;
  *p = (tr_parameter){.shown = {.name = tw_region_text(region, name, strlen(name)),
                                .type = TWITE_F32,
                                .shape = first->shape,
                                .in_file = first->in_file,
                                .file_type = first->file_type},
                      .count = tw_elements(first),
                      .layer = from->use.layer,
                      .pieces = is_table ? (size_t)from->used->shape.dims[0] : 1};
  p->is_held = TW_NEW(region, bool, p->pieces);
  if (!p->shown.name || !p->is_held) return tw_no_memory(error);
  choose_order(from, reader, p);
  return load_values(p, source, region, error);
}

static twite_status load_chosen(const choice *c, const tr_source *source, tw_region *region,
                                tr_parameters *all, twite_error *error) {
  all->list = TW_NEW(region, tr_parameter, c->count);
  all->by_place = TW_NEW(region, tr_parameter *, c->count);
  if (!all->list || !all->by_place) return tw_no_memory(error);
  for (const candidate *it = c->list; it < c->list + c->count; it++) {
    if (!it->is_chosen) continue;
    all->by_place[all->count] = &all->list[all->count];
    TW_TRY(load(c, it, source, region, &all->list[all->count++], error));
  }
  qsort((void *)all->by_place, all->count, sizeof(tr_parameter *), parameters_by_place);
  if (all->count) return TWITE_OK;
  return tw_fail(error, TWITE_UNSUPPORTED,
                 "it has no float weights to train; a quantised model can be given a new last "
                 "layer, with `classes`");
}

twite_status tr_choose_parameters(const tw_graph *graph, const tr_source *source,
                                  const twite_train_options *options, tw_region *region,
                                  tr_parameters *parameters, twite_error *error) {
  tw_region scratch = {.heap = region->heap};
  choice c = {graph};
  twite_status status = find_candidates(&c, source, &scratch, error);
  for (size_t i = 0; i < options->trainable_count && !status; i++)
    status = choose_by_name(&c, options->trainable[i], error);
  if (!status && !options->trainable_count) choose_by_role(&c, options->last_layers);
  if (!status) status = load_chosen(&c, source, region, parameters, error);
  tw_region_free(&scratch);
  return status;
}

// ---- Feeding

static const tr_parameter *parameter_of(const tr_parameters *all, const tw_tensor *tensor) {
  if (!tensor || !tw_is_constant(tensor) || !tensor->in_file || !tensor->uses ||
      !tw_elements(tensor))
    return NULL;
  const tr_parameter key = {.shown.in_file = tensor->in_file}, *wanted = &key;
  tr_parameter *const *found = bsearch((const void *)&wanted, (const void *)all->by_place,
                                       all->count, sizeof(tr_parameter *), parameters_by_place);
  return found ? *found : NULL;
}

// Tells a convolution the order that choose_order has given its filter.
static void turn_filter(tw_node *node, const tr_parameter *p) {
  tw_shape *shape = &node->in[TW_WEIGHTS]->shape;
  const tw_shape old = *shape;
  const int last = old.rank - 1,
            moved = p->rows * p->columns == p->count && old.dims[1] == 1 ? 0 : 1;
  shape->dims[0] = old.dims[!moved];
  for (int axis = 1; axis < last; axis++) shape->dims[axis] = old.dims[axis + 1];
  shape->dims[last] = old.dims[moved];
  tw_filter_axes *axes = &((tw_conv_attrs *)node->attrs)->filter;
  *axes = (tw_filter_axes){
      .out = axes->out == moved ? last : 0, .in = axes->in == moved ? last : 0, .spatial = 1};
}

twite_status tr_feed_parameters(tw_graph *graph, const tr_parameters *all, twite_error *error) {
  tw_region *region = &graph->module->region;
  tw_tensor **inputs = TW_NEW(region, tw_tensor *, graph->input_count + all->count + 2);
  if (!inputs) return tw_no_memory(error);
  for (size_t i = 0; i < graph->input_count; i++) inputs[i] = graph->inputs[i];
  tw_tensor **fed = inputs + graph->input_count;
  graph->inputs = inputs;
  graph->input_count += all->count;
  tw_node *const *nodes = graph->nodes;
  const size_t node_count = graph->node_count;
  graph->nodes = NULL;
  graph->node_count = 0;
  for (size_t n = 0; n < node_count; n++) {
    for (size_t i = 0; i < nodes[n]->in_count; i++) {
      tw_tensor *in = nodes[n]->in[i];
      const tr_parameter *p = parameter_of(all, in);
      if (!p) continue;
      if (p->rows * p->columns > 1) turn_filter(nodes[n], p);
      tw_buffer_free(&in->owned, region->heap);
      *in = (tw_tensor){.name = in->name, .type = TWITE_F32, .shape = in->shape, .id = in->id};
      tw_tensor **own = &fed[p - all->list];
      if (!*own) {
        *own = in;
        continue;
      }
      tw_tensor *shape = tw_graph_add_ints(graph, in->shape.dims, (size_t)in->shape.rank);
      TW_TRY(tw_graph_add_node(graph, &(tw_node){&tw_op_reshape, TW_IN(*own, shape), TW_OUT(in)},
                               error));
    }
    TW_TRY(tw_graph_add_node(graph, nodes[n], error));
  }
  tw_graph_link(graph);
  return TWITE_OK;
}
