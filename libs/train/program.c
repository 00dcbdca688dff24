// Builds the model that scores one shape of batch, and learns from it. Its inputs are the file's,
// then the parameters, any features, the targets, and each example's share of the loss.
#include "train/trainer.h"

#include "train/graph/sizes.h"
#include "train/graph/tape.h"
#include "train/kernels/operators.h"

#include "passes/passes.h"

typedef struct building {
  twite_trainer *trainer;
  tr_program *program;
  const twite_batch *batch;
  twite_error *error;
  // The shapes that only a run could tell, in the order of their nodes.
  tw_shape *found;
  size_t found_count;
} building;

static void free_model(tr_program *program) {
  twite_session_free(program->session);
  tr_model_free(program->model);
  program->session = NULL;
  program->model = NULL;
}

void tr_program_free(tr_program *program) {
  if (program->frozen) free_model(program->frozen);
  free_model(program);
  tw_region_free(&program->region);
  *program = (tr_program){0};
}

// ---- Chunks

static twite_status find_features(const building *b, tw_graph *graph, tw_tensor ***features,
                                  size_t *count) {
  *count = 0;
  if (!b->trainer->options.feature_cache || b->found_count) return TWITE_OK;
  return tr_find_features(graph, b->batch->input_count, features, count, b->error);
}

// A chunk's results should stay in a cache. But each chunk goes through all the weights, so a
// model with many of those gets as much room again.
static size_t best_chunk(const building *b, tw_graph *graph, size_t sized_for) {
  const double least_room = 32 << 20;
  tw_tensor **features;
  size_t feature_count;
  // Features are kept by the chunk, and an example meets other neighbours in each epoch.
  if (find_features(b, graph, &features, &feature_count) || feature_count) return 1;
  tr_tape tape;
  tr_tape_begin(&tape, b->trainer, graph, b->error);
  double kept = 0, largest = 0, weights = 0;
  for (size_t n = 0, count = tr_mark_path(&tape) ? graph->node_count : 0; n < count; n++) {
    const tw_node *node = graph->nodes[n];
    if (!node->out_count || tw_has(node, TW_OP_VIEW | TW_OP_POINTWISE)) continue;
    const double bytes = (double)tw_bytes(node->out[0]);
    largest = fmax(largest, bytes);
    kept += tr_wants(&tape.op, node->out[0]) ? bytes : 0;
  }
  (void)tr_tape_end(&tape);
  for (size_t i = 0; i < b->trainer->parameters.count; i++)
    weights += (double)b->trainer->parameters.list[i].count * sizeof(float);
  const double each = (kept + 2 * largest + 1) / (double)sized_for;
  const size_t examples = b->program->examples;
  const size_t most = (size_t)fmin(fmax(fmax(least_room, weights) / each, 1), (double)examples);
  for (size_t even = most; 2 * even > most; even--)
    if (examples % even == 0) return even;
  return tw_div_up(examples, tw_div_up(examples, most));
}

static void choose_chunk(const building *b, tw_graph *graph) {
  tr_program *p = b->program;
  const size_t inputs = b->batch->input_count;
  const tw_shape *targets = &p->shapes[inputs];
  const tw_tensor *declared = NULL;
  for (size_t i = inputs; i-- > 0;) {
    graph->inputs[i]->shape = p->shapes[i];
    p->is_cut[i] = targets->rank && p->shapes[i].rank && p->shapes[i].dims[0] == targets->dims[0];
    if (p->is_cut[i]) declared = twite_model_input(b->trainer->described, 0, i);
  }
  p->examples = p->chunk = declared ? (size_t)targets->dims[0] : 1;
  const bool is_free = !declared || declared->free_rank || declared->free_dims & 1;
  const int64_t written = declared && !declared->free_rank ? declared->shape.dims[0] : 0;
  if (!declared || (p->examples == 1 && written <= 1))
    declared = NULL;
  else if (is_free && tr_treats_examples_alone(graph, p->is_cut, inputs, 2, false))
    p->chunk = best_chunk(b, graph, 4);
  else if (written && tr_treats_examples_alone(graph, p->is_cut, inputs, written, true))
    p->chunk = best_chunk(b, graph, 2 * (size_t)written);
  else if (written && !is_free)
    p->chunk = (size_t)written;
  const bool is_whole = !declared || p->chunk == p->examples;
  if (is_whole) p->examples = p->chunk = 1;
  p->is_cut[inputs] = !is_whole;
  for (size_t i = 0; i < inputs; i++) {
    p->is_cut[i] &= !is_whole;
    graph->inputs[i]->shape = p->shapes[i];
    if (p->is_cut[i]) graph->inputs[i]->shape.dims[0] = (int64_t)p->chunk;
  }
}

// ---- Building

// Stops at the first node whose shapes need a run that has not been made, if there is one.
static twite_status fix_shapes(const building *b, tw_graph *graph, const tw_node **unsized) {
  size_t found = 0;
  for (size_t n = 0; n < graph->node_count && !*unsized; n++) {
    const tw_node *node = graph->nodes[n];
    if (!tr_needs_run(node)) {
      TW_TRY(tr_size_node(node, graph->module->region.heap, b->error));
    } else if (found + node->out_count <= b->found_count) {
      for (size_t i = 0; i < node->out_count; i++) node->out[i]->shape = b->found[found++];
    } else {
      *unsized = node;
      graph->node_count = n + 1;
      tr_forget_hints(graph);
    }
  }
  if (!*unsized) tr_fix_hints(graph);
  return TWITE_OK;
}

// A new session clears its inputs, so those that are to be bound are declared empty until then.
static twite_status bind_parameters(const building *b, const twite_session_options *options) {
  const tr_parameters *all = &b->trainer->parameters;
  tr_program *p = b->program;
  const size_t first = b->batch->input_count;
  tw_tensor *const *inputs = tr_main_graph(p->model)->inputs + first;
  for (size_t i = 0; i < all->count; i++) {
    inputs[i]->shape.dims[0] = 0;
    inputs[i]->free_dims = 1;
  }
  TW_TRY(twite_session_create(p->model, options, &p->session, b->error));
  for (size_t i = 0; i < all->count; i++) {
    const tw_tensor *like = twite_model_input(p->model, 0, first + i);
    TW_TRY(twite_session_bind_input(p->session, first + i, like->shape.dims,
                                    (size_t)like->shape.rank, all->list[i].values, tw_bytes(like),
                                    b->error));
  }
  return twite_session_prepare(p->session, b->error);
}

static twite_status start_session(const building *b) {
  static const tw_kernel *const kernels[] = {&tr_kernel_filter_gradient,
                                             &tr_kernel_windows,
                                             &tr_kernel_slope,
                                             &tr_kernel_cell,
                                             &tr_kernel_depthwise,
                                             &tr_kernel_winograd,
                                             NULL};
  const twite_trainer *t = b->trainer;
  twite_model *model = b->program->model;
  model->own_kernels = kernels;
  model->packing_threads = tw_pool_size(t->pool);
  TW_TRY(tr_model_build(model, b->error));
  tr_source_drop_pages(&t->source, NULL, 0);
  const twite_session_options options = {
      .size = sizeof options, .pool = t->pool, .seed = &t->options.seed};
  return bind_parameters(b, &options);
}

static twite_status start_session_for(const building *b, tw_graph *graph, tw_tensor *const *outputs,
                                      size_t count) {
  graph->output_count = count;
  graph->outputs = tw_region_copy(&graph->module->region, outputs, count * sizeof(tw_tensor *));
  return graph->outputs ? start_session(b) : tw_no_memory(b->error);
}

// Runs the graph as far as a node, to learn its shapes.
static twite_status try_out(building *b, tw_graph *graph, const tw_node *node) {
  tr_program *p = b->program;
  const size_t count = node->out_count;
  TW_TRY(start_session_for(b, graph, node->out, count));
  tr_feed_inputs(p, b->batch, 0);
  TW_TRY(twite_session_run(p->session, b->error));
  for (size_t i = 0; i < count; i++) {
    b->found = tw_region_grow(&p->region, b->found, b->found_count, sizeof *b->found);
    if (!b->found) return tw_no_memory(b->error);
    b->found[b->found_count++] = twite_session_output(p->session, i)->shape;
  }
  free_model(p);
  return TWITE_OK;
}

static tw_tensor *add_input(tw_builder *op, const char *name, twite_type type,
                            const tw_shape *shape) {
  tw_tensor *input = tw_build_result(op, type, 0);
  if (op->status) return input;
  input->name = name;
  input->shape = *shape;
  return op->graph->inputs[op->graph->input_count++] = input; // tr_feed_parameters left room.
}

static twite_status add_training(const building *b, tw_graph *graph) {
  tr_program *p = b->program;
  const bool learns = p == &b->trainer->learning;
  tr_tape tape;
  tw_builder *op = &tape.op;
  tr_tape_begin(&tape, b->trainer, graph, b->error);
  tr_lower(&tape, learns);
  tw_shape shape = p->shapes[b->batch->input_count];
  if (p->is_cut[b->batch->input_count]) shape.dims[0] = (int64_t)p->chunk;
  tw_tensor *targets = add_input(op, "targets", p->target_type, &shape);
  tw_tensor *shares = add_input(op, "shares", TWITE_F32, TR_SHAPE((int64_t)p->chunk));
  const tr_loss loss =
      tr_add_loss(op, b->trainer->options.loss, graph->outputs[0], targets, shares);
  if (!op->status && loss.terms % p->chunk)
    tw_build_fail(op, TWITE_INVALID, "the output does not have the examples along its first axis");
  if (!op->status && learns) tr_add_backward(&tape, loss.loss);
  TW_TRY(tr_tape_end(&tape));
  p->classes = loss.classes;
  p->terms = loss.terms / p->chunk;
  return start_session_for(b, graph, TW_TENSORS(loss.loss, loss.right), 2);
}

// Each reading of the file gives the same features. The first is made the model that computes
// them, and the second the one that takes them.
static twite_status finish(const building *b, tw_graph *graph) {
  tr_program *p = b->program;
  tw_tensor **features;
  TW_TRY(find_features(b, graph, &features, &p->feature_count));
  if (!p->feature_count) return add_training(b, graph);
  if (p->frozen) {
    TW_TRY(tr_take_features_as_inputs(graph, features, p->feature_count, b->error));
    return add_training(b, graph);
  }
  TW_TRY(start_session_for(b, graph, features, p->feature_count));
  p->frozen = tw_region_copy(&p->region, p, sizeof *p);
  if (!p->frozen) return tw_no_memory(b->error);
  p->model = NULL;
  p->session = NULL;
  return TWITE_OK;
}

static twite_status build(building *b) {
  twite_trainer *t = b->trainer;
  tr_program *p = b->program;
  while (!p->session) {
    TW_TRY(tr_model_read(&t->source, &t->cpu, t->output, p->shapes, &p->model, b->error));
    tw_graph *graph = tr_main_graph(p->model);
    TW_TRY(tr_feed_parameters(graph, &t->parameters, b->error));
    TW_TRY(tw_optimize(&p->model->module, b->error));
    TW_TRY(tr_drop_state(graph, b->error));
    choose_chunk(b, graph);
    const tw_node *unsized = NULL;
    TW_TRY(fix_shapes(b, graph, &unsized));
    TW_TRY(unsized ? try_out(b, graph, unsized) : finish(b, graph));
  }
  return TWITE_OK;
}

static tw_shape shape_of(const twite_array *array) {
  tw_shape shape = {0};
  (void)tw_shape_from(array->dims, array->rank, &shape, NULL);
  return shape;
}

static bool fits(const tr_program *program, const twite_batch *batch) {
  if (!program->session || program->target_type != batch->targets.type) return false;
  for (size_t i = 0; i <= batch->input_count; i++) {
    const tw_shape shape = shape_of(tr_array_of(batch, i));
    if (!tw_shape_equal(&shape, &program->shapes[i])) return false;
  }
  return true;
}

static twite_status rebuild(twite_trainer *trainer, tr_program *p, const twite_batch *batch,
                            twite_error *error) {
  tr_program_free(p);
  p->region.heap = &trainer->heap;
  p->shapes = TW_NEW(&p->region, tw_shape, batch->input_count + 1);
  p->is_cut = TW_NEW(&p->region, bool, batch->input_count + 1);
  if (!p->shapes || !p->is_cut) return tw_no_memory(error);
  for (size_t i = 0; i <= batch->input_count; i++) p->shapes[i] = shape_of(tr_array_of(batch, i));
  p->target_type = batch->targets.type;
  const twite_status status = build(&(building){trainer, p, batch, error});
  if (status && p->model) (void)tw_heap_explain(&p->model->heap, status, error);
  if (status) tr_program_free(p);
  return status;
}

twite_status tr_program_fit(twite_trainer *trainer, tr_program *program, const twite_batch *batch,
                            twite_error *error) {
  TW_TRY(tr_check_arrays(trainer->described, batch, error));
  if (!fits(program, batch)) TW_TRY(rebuild(trainer, program, batch, error));
  return tr_check_targets(program, trainer->options.loss, batch, error);
}
