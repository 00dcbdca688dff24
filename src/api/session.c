#include "runtime/session.h"

#include "api/options.h"
#include "ops/control/random.h"
#include "ops/verify.h"

#include <inttypes.h>

static twite_status check_index(const char *what, size_t index, size_t count, twite_error *error) {
  if (index < count) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s %zu is out of range: the model has %zu", what, index,
                 count);
}

static const tw_tensor *declared(const twite_session *session, size_t index) {
  return &session->model->descriptions[session->signature][index];
}

// Brings what the API shows up to date. Outputs have data only after a run that succeeded.
static void show(const tw_frame *frame, bool has_results) {
  const size_t inputs = frame->graph->input_count;
  for (size_t i = 0; i < inputs + frame->graph->output_count; i++) {
    const tw_tensor *tensor =
        i < inputs ? tw_frame_input(frame, i) : tw_frame_output(frame, i - inputs);
    frame->shown[i].shape = tensor->shape;
    frame->shown[i].data = i < inputs || has_results ? tensor->data : NULL;
    if (i < inputs && frame->feeds[i].link && frame->feeds[i].is_fed) frame->shown[i].data = NULL;
  }
}

// After an input has been bound. An output that is a view of its old memory loses its data.
static void show_input(const tw_frame *frame, size_t index) {
  const tw_tensor *input = tw_frame_input(frame, index);
  tw_tensor *old = &frame->shown[index], *outputs = frame->shown + frame->graph->input_count;
  for (size_t i = 0; i < frame->graph->output_count; i++)
    if ((uintptr_t)outputs[i].data - (uintptr_t)old->data < tw_bytes(old)) outputs[i].data = NULL;
  old->shape = input->shape;
  old->data = input->data;
}

// A failure that may come from a resized input says so.
static twite_status blame_inputs(const twite_session *session, twite_status status,
                                 twite_error *error) {
  for (size_t i = 0; status == TWITE_INVALID && i < session->frame->graph->input_count; i++) {
    const tw_tensor *expected = declared(session, i), *given = tw_frame_input(session->frame, i);
    if (!tw_shape_equal(&expected->shape, &given->shape))
      tw_error_append(error, ". Input \"%.200s\" is %s; the model declares %s", expected->name,
                      tw_shape_text(&given->shape).text, tw_shape_text(&expected->shape).text);
  }
  return status;
}

static twite_status call(twite_session *session, twite_status (*work)(tw_frame *, twite_error *),
                         twite_error *error) {
  const uint64_t mode = tw_float_mode_enter();
  const twite_status status = work(session->frame, error);
  tw_float_mode_restore(mode);
  if (!status) return TWITE_OK;
  return blame_inputs(session, tw_heap_explain(tw_session_heap(session), status, error), error);
}

twite_status twite_session_prepare(twite_session *session, twite_error *error) {
  if (session->frame->planned) return TWITE_OK;
  session->steps_left = tw_folding_limit(session->model->module.file_bytes);
  const twite_status status = call(session, tw_frame_prepare, error);
  show(session->frame, false);
  return status;
}

static twite_status check_has_memory(const twite_session *session, twite_error *error) {
  if (!session->sizes_only) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the session was created with `sizes_only`");
}

static void start_generators(twite_session *session) {
  const tw_module *module = &session->model->module;
  session->seeded_in = 0;
  for (size_t i = 0, ordinal = 0; i < module->variable_count; i++) {
    if (!module->variables[i].needs_seed || !session->variables[i].data) continue;
    if (!session->has_seed && !session->seeded_in) {
      session->seed = tw_fresh_seed();
      session->seeded_in = tw_process_id();
    }
    tw_random_start(&session->variables[i], session->seed, ordinal++);
  }
}

void twite_session_set_seed(twite_session *session, const uint64_t *seed) {
  session->has_seed = seed;
  if (seed) session->seed = *seed;
  start_generators(session);
}

// Whether the plans of the last runs have left most of the session's memory unused. Each time that
// they have, it waits twice as long, since a large run has followed small ones before.
static bool should_trim(twite_session *session) {
  enum { WORTH_TRIMMING = 4 << 20, FIRST_WAIT = 4, MOST_DOUBLINGS = 6 };
  if (session->has_new_plan) {
    size_t held = 0, used = 0;
    for (size_t g = 0; g < session->model->module.graph_count; g++) {
      held += tw_frame_bytes(&session->frames[g]);
      used += tw_frame_bytes_in_use(&session->frames[g]);
    }
    session->is_oversized = held - used >= WORTH_TRIMMING && used <= held / 4;
    session->has_new_plan = false;
  }
  session->small_runs = session->is_oversized ? session->small_runs + 1 : 0;
  if (session->small_runs < (unsigned)FIRST_WAIT << session->trims) return false;
  session->trims += session->trims < MOST_DOUBLINGS;
  return true;
}

static twite_status check_new_shape(const twite_session *session, const tw_tensor *expected,
                                    const tw_shape *shape, twite_error *error) {
  if (expected->free_rank) return TWITE_OK;
  if (shape->rank != expected->shape.rank)
    return tw_fail(error, TWITE_INVALID, "input \"%.200s\" is %s, of rank %d, so it cannot be %s%s",
                   expected->name, tw_shape_text(&expected->shape).text, expected->shape.rank,
                   tw_shape_text(shape).text,
                   strcmp(session->model->module.format, "tflite") == 0
                       ? "; for that, open the model with `any_rank`"
                       : "");
  for (int axis = 0; session->model->module.has_fixed_dims && axis < shape->rank; axis++)
    if (!(expected->free_dims >> axis & 1) && shape->dims[axis] != expected->shape.dims[axis])
      return tw_fail(error, TWITE_INVALID,
                     "the file fixes axis %d of input \"%.200s\" at %" PRId64 ", so it cannot be "
                     "%s; to change a fixed dimension, open the model as `resizable`",
                     axis, expected->name, expected->shape.dims[axis], tw_shape_text(shape).text);
  return TWITE_OK;
}

static twite_status follow_links(twite_session *session, twite_error *error) {
  tw_frame *frame = session->frame;
  tw_tensor *outputs = frame->shown + frame->graph->input_count;
  twite_status status = TWITE_OK;
  for (size_t i = 0; i < frame->graph->input_count; i++) {
    if (!frame->feeds[i].link) continue;
    tw_tensor *output = &outputs[frame->feeds[i].link - 1];
    if (!status) status = check_new_shape(session, declared(session, i), &output->shape, error);
    if (!status) status = tw_follow_link(frame, i, error);
    output->data = NULL;
    if (frame->feeds[i].is_fed) frame->shown[i].data = NULL;
  }
  return status;
}

twite_status twite_session_run(twite_session *session, twite_error *error) {
  TW_TRY(check_has_memory(session, error));
  if (session->seeded_in && session->seeded_in != tw_process_id()) start_generators(session);
  atomic_store_explicit(&session->cancelled, false, memory_order_relaxed);
  if (session->trims_itself && should_trim(session)) twite_session_trim(session);
  twite_status status = tw_check_bindings(session->frame, error);
  if (!status) status = call(session, tw_frame_run, error);
  show(session->frame, status == TWITE_OK);
  if (status) return status;
  status = tw_fill_bindings(session->frame, error);
  if (session->frame->has_links) TW_TRY(follow_links(session, error));
  return status;
}

void twite_session_cancel(twite_session *session) { atomic_store(&session->cancelled, true); }

// Its bytes are left as they come.
static twite_status size_input(twite_session *session, tw_tensor *input, const tw_shape *shape,
                               twite_error *error) {
  tw_tensor resized = *input;
  resized.shape = *shape;
  TW_TRY(tw_tensor_check_shape(&resized, error));
  TW_TRY(tw_tensor_own(&resized, tw_tensor_heap(session), error));
  resized.storage = TW_IN_SESSION;
  *input = resized;
  return TWITE_OK;
}

static void clear_input(const tw_tensor *input) {
  if (input->data) memset(input->data, 0, tw_bytes(input));
}

static void clear_inputs(const tw_frame *frame) {
  for (size_t i = 0; i < frame->graph->input_count; i++) clear_input(tw_frame_input(frame, i));
}

static bool has_free_inputs(const tw_graph *graph) {
  for (size_t i = 0; i < graph->input_count; i++)
    if (graph->inputs[i]->free_dims || graph->inputs[i]->free_rank) return true;
  return false;
}

// Whether a new session is of use though its first plan has failed with `status`. A model need not
// be able to run with every free dimension at 1, and its sizes may be too costly to work out.
static bool can_do_without_plan(const twite_session *session, twite_status status) {
  return status == TWITE_INVALID ? has_free_inputs(session->frame->graph)
                                 : status == TWITE_LIMIT && session->steps_left == 0;
}

// Sets `*is_new` if the signature's inputs have now been given memory, which is yet to be cleared.
static twite_status enter_signature(twite_session *session, size_t signature, bool *is_new,
                                    twite_error *error) {
  const tw_module *module = &session->model->module;
  TW_TRY(check_index("signature", signature, module->signature_count, error));
  const tw_graph *graph = module->signatures[signature].graph;
  tw_frame *frame;
  TW_TRY(tw_session_frame(session, graph, &frame, error));
  if (!frame->shown) {
    for (size_t i = 0; i < graph->input_count; i++)
      TW_TRY(size_input(session, tw_frame_input(frame, i), &graph->inputs[i]->shape, error));
    frame->shown = tw_region_copy(&session->region, session->model->descriptions[signature],
                                  (graph->input_count + graph->output_count) * sizeof(tw_tensor));
    if (!frame->shown) return tw_no_memory(error);
    for (size_t i = 0; i < graph->input_count + graph->output_count; i++)
      frame->shown[i].strings = &session->strings;
    *is_new = true;
  }
  session->signature = signature;
  session->frame = frame;
  if (!*is_new) return TWITE_OK;
  show(frame, false);
  // Compiling for shapes that the caller is about to change could take minutes.
  const tw_host *host = session->model->host;
  if (host && host->partition_count && has_free_inputs(graph)) return TWITE_OK;
  const twite_status status = twite_session_prepare(session, error);
  return can_do_without_plan(session, status) ? TWITE_OK : status;
}

const twite_model *twite_session_model(const twite_session *session, size_t *signature) {
  if (signature) *signature = session->signature;
  return session->model;
}

twite_status twite_session_select(twite_session *session, size_t signature, twite_error *error) {
  bool is_new = false;
  const twite_status status = enter_signature(session, signature, &is_new, error);
  if (is_new) clear_inputs(session->frame);
  return tw_heap_explain(tw_session_heap(session), status, error);
}

static twite_status reset_variable(twite_session *session, size_t index, twite_error *error) {
  const tw_variable *first = &session->model->module.variables[index];
  tw_tensor *variable = &session->variables[index];
  const tw_buffer owned = variable->owned;
  *variable = first->like;
  variable->owned = owned;
  TW_TRY(tw_tensor_own(variable, tw_tensor_heap(session), error));
  if (first->starts_as_zero && variable->data)
    tw_fill_zeros(variable);
  else
    variable->data = NULL;
  return TWITE_OK;
}

static twite_status reset_fed_inputs(tw_frame *frame, twite_error *error) {
  for (size_t i = 0; frame->shown && i < frame->graph->input_count; i++) {
    if (!frame->feeds[i].is_fed) continue;
    TW_TRY(tw_frame_restore_input(frame, i, error));
    show(frame, false); // An output may have shared the input's memory.
  }
  return TWITE_OK;
}

twite_status twite_session_reset(twite_session *session, twite_error *error) {
  const tw_module *module = &session->model->module;
  atomic_store(&session->cancelled, false);
  for (size_t i = 0; i < module->variable_count; i++) TW_TRY(reset_variable(session, i, error));
  start_generators(session);
  for (size_t s = 0; s < module->signature_count; s++)
    TW_TRY(reset_fed_inputs(&session->frames[module->signatures[s].graph->index], error));
  twite_status status = TWITE_OK;
  const uint64_t mode = tw_float_mode_enter();
  for (size_t i = 0; i < module->initializer_count && !status; i++) {
    tw_frame *frame;
    status = tw_session_frame(session, module->initializers[i], &frame, error);
    if (!status) status = (session->sizes_only ? tw_frame_prepare : tw_frame_run)(frame, error);
  }
  tw_float_mode_restore(mode);
  return status;
}

// Shapes that cannot work are refused before their inputs, which may be huge, are allocated.
static twite_status plan_before_inputs(twite_session *session, twite_error *error) {
  const tw_graph *graph = session->model->module.signatures[0].graph;
  if (has_free_inputs(graph)) return TWITE_OK;
  TW_TRY(tw_session_frame(session, graph, &session->frame, error));
  const twite_status status = call(session, tw_frame_prepare, error);
  return can_do_without_plan(session, status) ? TWITE_OK : status;
}

static twite_status session_init(twite_session *session, const twite_session_options *options,
                                 twite_error *error) {
  const tw_module *module = &session->model->module;
  session->frames = TW_NEW(&session->region, tw_frame, module->graph_count);
  session->variables = TW_NEW(&session->region, tw_tensor, module->variable_count);
  const tw_host *host = session->model->host;
  session->offloads = TW_NEW(&session->region, tw_offload, host ? host->partition_count : 0);
  if (!session->frames || !session->variables || !session->offloads) return tw_no_memory(error);
  const twite_pool_options own = {.threads = options->threads,
                                  .spin_microseconds = options->spin_microseconds};
  if (!options->pool)
    TW_TRY(tw_pool_open(&session->own_pool, &own, 1, tw_session_heap(session), error));
  session->pool = options->pool ? options->pool : &session->own_pool;
  session->steps_left = tw_folding_limit(module->file_bytes);
  TW_TRY(twite_session_reset(session, error));
  TW_TRY(plan_before_inputs(session, error));
  // The inputs are cleared last, so that a session that does not fit is refused before it has
  // touched them.
  bool is_new = false;
  TW_TRY(enter_signature(session, 0, &is_new, error));
  clear_inputs(session->frame);
  return TWITE_OK;
}

twite_status twite_session_create(const twite_model *model, const twite_session_options *given,
                                  twite_session **result, twite_error *error) {
  *result = NULL;
  TW_TRY(tw_model_check_whole(model, error));
  twite_session_options options = {0};
  TW_TRY(tw_read_options(given, &options, sizeof options, error));
  tw_heap *heap = model->module.region.heap;
  twite_session *session = tw_heap_allocate(heap, sizeof *session);
  if (!session) return tw_heap_explain(heap, tw_no_memory(error), error);
  *session = (twite_session){.model = model,
                             .region.heap = heap,
                             .strings.base = &model->module.strings,
                             .string_region.heap = heap,
                             .profile = options.profile,
                             .sizes_only = options.sizes_only,
                             .trims_itself = options.trims_itself,
                             .has_seed = options.seed,
                             .seed = options.seed ? *options.seed : 0};
  const twite_status status = tw_heap_explain(heap, session_init(session, &options, error), error);
  if (status)
    twite_session_free(session);
  else
    *result = session;
  return status;
}

static void free_instances(twite_session *session) {
  tw_host *host = session->model->host;
  for (size_t i = 0; host && session->offloads && i < host->partition_count; i++)
    tw_instance_free(host, &session->offloads[i].instance);
}

void twite_session_trim(twite_session *session) {
  const tw_module *module = &session->model->module;
  free_instances(session);
  for (size_t g = 0; g < module->graph_count; g++) {
    tw_frame_trim(&session->frames[g]);
    if (session->frames[g].shown) show(&session->frames[g], false);
  }
  for (size_t i = 0; i < module->variable_count; i++)
    tw_tensor_shrink(&session->variables[i], tw_session_heap(session));
}

void twite_session_free(twite_session *session) {
  if (!session) return;
  const tw_module *module = &session->model->module;
  tw_heap *heap = tw_session_heap(session);
  tw_pool_close(&session->own_pool);
  free_instances(session);
  for (size_t g = 0; session->frames && g < module->graph_count; g++)
    tw_frame_free(&session->frames[g]);
  for (size_t i = 0; session->variables && i < module->variable_count; i++)
    tw_buffer_free(&session->variables[i].owned, heap);
  tw_region_free(&session->string_region);
  tw_region_free(&session->region);
  tw_heap_release(heap, session, sizeof *session);
}

static twite_status check_not_strings(const tw_tensor *tensor, twite_error *error) {
  if (tensor->type != TWITE_STRING) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID,
                 "\"%.200s\" holds strings: give them with twite_session_set_input_strings",
                 tensor->name);
}

static twite_status check_bytes(const char *what, const tw_tensor *tensor, size_t bytes,
                                twite_error *error) {
  TW_TRY(check_not_strings(tensor, error));
  if (bytes == tw_bytes(tensor)) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "%s \"%.200s\" is %s %s, which takes %zu bytes, not %zu",
                 what, tensor->name, twite_type_name(tensor->type),
                 tw_shape_text(&tensor->shape).text, tw_bytes(tensor), bytes);
}

// The shape that an input is to have for the caller's dimensions.
static twite_status read_new_shape(const twite_session *session, size_t index, const int64_t *dims,
                                   size_t rank, tw_shape *shape, twite_error *error) {
  const tw_tensor *expected = declared(session, index);
  TW_TRY(tw_shape_from(dims, rank, shape, error));
  if (!expected->free_rank && expected->shape.rank == 0 && tw_count(shape) == 1)
    *shape = (tw_shape){0};
  return check_new_shape(session, expected, shape, error);
}

twite_status twite_session_resize_input(twite_session *session, size_t index, const int64_t *dims,
                                        size_t rank, twite_error *error) {
  TW_TRY(check_index("input", index, session->frame->graph->input_count, error));
  tw_tensor *input = tw_frame_input(session->frame, index);
  tw_shape shape;
  TW_TRY(read_new_shape(session, index, dims, rank, &shape, error));
  const bool is_new = !tw_shape_equal(&shape, &input->shape);
  if (!is_new && input->storage != TW_IN_CALLER) return TWITE_OK;
  TW_TRY(size_input(session, input, &shape, error));
  clear_input(input);
  session->frame->feeds[index].is_fed = false;
  if (is_new) session->frame->planned = 0;
  show(session->frame, false);
  return TWITE_OK;
}

const twite_tensor *twite_session_input(const twite_session *session, size_t index) {
  return index < session->frame->graph->input_count ? &session->frame->shown[index] : NULL;
}

const twite_tensor *twite_session_output(const twite_session *session, size_t index) {
  const tw_graph *graph = session->frame->graph;
  return index < graph->output_count ? &session->frame->shown[graph->input_count + index] : NULL;
}

void *twite_session_input_data(twite_session *session, size_t index) {
  const tw_tensor *input = twite_session_input(session, index);
  return input && tw_session_own_input(session, index, true, NULL) == TWITE_OK ? input->data : NULL;
}

static twite_status check_buffer(const char *what, const tw_tensor *tensor, const void *data,
                                 twite_error *error) {
  const size_t alignment = tensor->type == TWITE_C64 ? sizeof(float) : tw_type_size(tensor->type);
  if ((uintptr_t)data % alignment == 0) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the buffer for %s \"%.200s\" is not aligned to %zu bytes",
                 what, tensor->name, alignment);
}

twite_status twite_session_bind_input(twite_session *session, size_t index, const int64_t *dims,
                                      size_t rank, const void *data, size_t bytes,
                                      twite_error *error) {
  TW_TRY(check_index("input", index, session->frame->graph->input_count, error));
  TW_TRY(check_has_memory(session, error));
  tw_tensor given = *declared(session, index);
  TW_TRY(read_new_shape(session, index, dims, rank, &given.shape, error));
  TW_TRY(tw_tensor_check_shape(&given, error));
  TW_TRY(check_bytes("input", &given, bytes, error));
  TW_TRY(check_buffer("input", &given, data, error));
  if (!data && bytes)
    return tw_fail(error, TWITE_INVALID, "the buffer for input \"%.200s\" is null", given.name);
  const tw_buffer own = tw_frame_input(session->frame, index)->owned;
  if (own.bytes && (uintptr_t)data - (uintptr_t)own.bytes < own.capacity)
    return tw_fail(error, TWITE_INVALID, "input \"%.200s\" cannot be bound to its own memory",
                   given.name);
  tw_bind_input(session->frame, index, &given.shape,
                data ? data : session); // Any address serves for no bytes.
  show_input(session->frame, index);
  return TWITE_OK;
}

twite_status twite_session_bind_output(twite_session *session, size_t index, void *data,
                                       size_t capacity, twite_error *error) {
  TW_TRY(check_index("output", index, session->frame->graph->output_count, error));
  TW_TRY(check_has_memory(session, error));
  TW_TRY(check_buffer("output", twite_session_output(session, index), data, error));
  if (data && session->frame->bindings[index].is_linked)
    return tw_fail(error, TWITE_INVALID, "output \"%.200s\" is linked to an input",
                   twite_session_output(session, index)->name);
  tw_bind_output(session->frame, index, data, capacity);
  return TWITE_OK;
}

twite_status twite_session_set_input(twite_session *session, size_t index, const void *data,
                                     size_t bytes, twite_error *error) {
  TW_TRY(check_index("input", index, session->frame->graph->input_count, error));
  TW_TRY(check_bytes("input", &session->frame->shown[index], bytes, error));
  TW_TRY(check_has_memory(session, error));
  TW_TRY(tw_session_own_input(session, index, false, error));
  session->frame->feeds[index].is_fed = false;
  if (bytes) memmove(session->frame->shown[index].data, data, bytes);
  return TWITE_OK;
}

static twite_status check_pair(const twite_session *session, size_t output_index,
                               size_t input_index, twite_error *error) {
  TW_TRY(check_index("output", output_index, session->frame->graph->output_count, error));
  TW_TRY(check_index("input", input_index, session->frame->graph->input_count, error));
  TW_TRY(check_has_memory(session, error));
  const tw_tensor *output = twite_session_output(session, output_index);
  const tw_tensor *input = declared(session, input_index);
  TW_TRY(check_not_strings(input, error));
  if (output->type != input->type || !tw_quant_equal(&output->quant, &input->quant))
    return tw_fail(error, TWITE_INVALID, "output \"%.200s\" is %s, and input \"%.200s\" is %s%s",
                   output->name, twite_type_name(output->type), input->name,
                   twite_type_name(input->type),
                   output->type == input->type ? " with other scales" : "");
  if (output->container.type != input->container.type)
    return tw_fail(error, TWITE_INVALID,
                   "output \"%.200s\" and input \"%.200s\" do not hold items of one type",
                   output->name, input->name);
  return TWITE_OK;
}

twite_status twite_session_link(twite_session *session, size_t output_index, size_t input_index,
                                twite_error *error) {
  TW_TRY(check_pair(session, output_index, input_index, error));
  return tw_frame_link(session->frame, output_index, input_index, error);
}

twite_status twite_session_feed_back(twite_session *session, size_t output_index,
                                     size_t input_index, twite_error *error) {
  TW_TRY(check_pair(session, output_index, input_index, error));
  const tw_tensor *output = twite_session_output(session, output_index);
  const tw_tensor *input = declared(session, input_index);
  if (!output->data && tw_bytes(output))
    return tw_fail(error, TWITE_INVALID, "no run has filled output \"%.200s\"", output->name);
  TW_TRY(check_new_shape(session, input, &output->shape, error));
  return tw_frame_feed_back(session->frame, output_index, input_index, error);
}

const twite_tensor *twite_session_variable(const twite_session *session, size_t index) {
  return index < session->model->module.variable_count ? &session->variables[index] : NULL;
}

twite_status twite_session_set_variable(twite_session *session, size_t index, const int64_t *dims,
                                        size_t rank, const void *data, size_t bytes,
                                        twite_error *error) {
  TW_TRY(check_index("variable", index, session->model->module.variable_count, error));
  TW_TRY(check_has_memory(session, error));
  tw_tensor *variable = &session->variables[index];
  if (variable->type == TW_NO_TYPE)
    return tw_fail(error, TWITE_INVALID, "variable \"%.200s\" has no type until a run assigns it",
                   variable->name);
  tw_tensor value = {variable->name, variable->type, .data = (void *)data};
  TW_TRY(tw_shape_from(dims, rank, &value.shape, error));
  TW_TRY(check_bytes("variable", &value, bytes, error));
  return tw_session_copy(session, variable, &value, error);
}
