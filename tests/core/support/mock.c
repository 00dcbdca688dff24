#include "mock.h"

#include "ops/control/control.h"
#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/concat.h"
#include "ops/move/generate.h"
#include "ops/move/reshape.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_NODES = 64, MAX_VALUES = 3 * MAX_NODES };
static const char compiled_bytes[] = "compiled";

typedef struct step {
  const char *op;
  size_t a, b, out, second_out;
  float low, high;
} step;

// Both a program, which has no buffers, and an instance.
typedef struct plan {
  mock *owner;
  step steps[MAX_NODES];
  size_t step_count, input_count, output_count;
  size_t inputs[MAX_VALUES], outputs[MAX_VALUES], counts[MAX_VALUES];
  float *buffers[MAX_VALUES];
} plan;

static twite_status enter(mock *m, mock_call call, twite_error *error) {
  m->calls[call]++;
  if (m->fails != call) return TWITE_OK;
  return tw_fail(error, TWITE_SYSTEM, "the mock broke");
}

static twite_status devices(const twite_setup *setup, void (*found)(void *, const twite_device *),
                            void *context, twite_error *error) {
  (void)setup, (void)error;
  found(context, &(twite_device){"mock", "other"});
  return TWITE_OK;
}

static twite_status open_mock(const twite_setup *setup, void **context, twite_device *device,
                              twite_error *error) {
  mock *m = *context = setup->log_context;
  TW_TRY(enter(m, OPEN, error));
  snprintf(device->driver, sizeof device->driver, "%s", m->driver);
  m->live++;
  return TWITE_OK;
}

static void close_mock(void *context) { ((mock *)context)->live--; }

static bool supports(void *context, const twite_operation *node, twite_error *why) {
  tw_error_set(why, TWITE_UNSUPPORTED, "the mock declines");
  return twite_listed("Add Sub Mul Tanh Clamp Reshape Concat Split", node->op) &&
         node->outputs[0]->type == TWITE_F32 &&
         !(((mock *)context)->refused >> atoi(node->outputs[0]->name) & 1);
}

static void release(void *handle) {
  plan *p = handle;
  p->owner->live--;
  for (size_t id = 0; id < MAX_VALUES; id++) free(p->buffers[id]);
  free(p);
}

static plan *copy_of(const plan *p) {
  p->owner->live++;
  return memcpy(malloc(sizeof *p), p, sizeof *p);
}

static twite_status compile(void *context, const twite_partition *partition,
                            const twite_cache *cache, void **program, twite_error *error) {
  TW_TRY(enter(context, cache->bytes ? IMPORT : COMPILE, error));
  if (cache->bytes) {
    assert_int_equal(cache->size, sizeof compiled_bytes);
    assert_string_equal(cache->bytes, compiled_bytes);
  } else if (cache->store) {
    cache->store(cache, compiled_bytes, sizeof compiled_bytes);
  }
  plan p = {context, .step_count = partition->operation_count, partition->input_count,
            partition->output_count};
  for (size_t i = 0; i < p.step_count; i++) {
    const twite_operation *node = partition->operations[i];
    p.steps[i] = (step){node->op,
                        node->inputs[0]->id,
                        node->inputs[node->input_count - 1]->id,
                        node->outputs[0]->id,
                        node->outputs[node->output_count - 1]->id,
                        node->low,
                        node->high};
  }
  for (size_t i = 0; i < p.input_count; i++) p.inputs[i] = partition->inputs[i]->id;
  for (size_t i = 0; i < p.output_count; i++) p.outputs[i] = partition->outputs[i]->id;
  for (size_t id = 0; id < partition->value_count; id++)
    p.counts[id] = partition->values[id]->elements;
  *program = copy_of(&p);
  return TWITE_OK;
}

static twite_status create(void *program, void **instance, twite_error *error) {
  TW_TRY(enter(((plan *)program)->owner, CREATE, error));
  *instance = copy_of(program);
  return TWITE_OK;
}

static twite_status resize(void *instance, const twite_partition *partition, twite_error *error) {
  plan *p = instance;
  TW_TRY(enter(p->owner, RESIZE, error));
  for (size_t id = 0; id < partition->value_count; id++) {
    const twite_value *value = partition->values[id];
    assert_int_equal(value->id, id);
    assert_true(value->elements && (value->kind == TWITE_COMPUTED) == !value->data);
    if (p->owner->table.fixed_shapes) assert_int_equal(p->counts[id], value->elements);
    p->counts[id] = value->elements;
    free(p->buffers[id]);
    p->buffers[id] = malloc(value->bytes);
    if (value->data) memcpy(p->buffers[id], value->data, value->bytes);
  }
  return TWITE_OK;
}

static void run_step(const plan *p, const step *s) {
  const float *a = p->buffers[s->a], *b = p->buffers[s->b];
  const size_t count = p->counts[s->out];
  for (size_t i = 0; i < count; i++) {
    float y = strcmp(s->op, "Concat") == 0 && i >= count / 2 ? b[i - count / 2] : a[i];
    if (strcmp(s->op, "Add") == 0) y += b[i % p->counts[s->b]];
    if (strcmp(s->op, "Sub") == 0) y -= b[i % p->counts[s->b]];
    if (strcmp(s->op, "Mul") == 0) y *= b[i % p->counts[s->b]];
    if (strcmp(s->op, "Tanh") == 0) y = tanhf(y);
    if (strcmp(s->op, "Split") == 0) p->buffers[s->second_out][i] = a[count + i];
    p->buffers[s->out][i] = fminf(fmaxf(y, s->low), s->high);
  }
}

static twite_status run(void *instance, const void *const *inputs, void *const *outputs,
                        twite_error *error) {
  const plan *p = instance;
  mock *m = p->owner;
  // Spoiling the outputs first shows any overlap with an input, and tries the fallback.
  for (size_t i = 0; i < p->output_count; i++)
    memset(outputs[i], 0xFF, p->counts[p->outputs[i]] * sizeof(float));
  TW_TRY(enter(m, RUN, error));
  const size_t running = ++m->running;
  if (running > m->most_running) m->most_running = running;
  sched_yield();
  if (m->cancels) twite_session_cancel(m->cancels);
  for (size_t i = 0; i < p->input_count; i++)
    memcpy(p->buffers[p->inputs[i]], inputs[i], p->counts[p->inputs[i]] * sizeof(float));
  for (size_t i = 0; i < p->step_count; i++) run_step(p, &p->steps[i]);
  for (size_t i = 0; i < p->output_count; i++)
    memcpy(outputs[i], p->buffers[p->outputs[i]], p->counts[p->outputs[i]] * sizeof(float));
  m->running--;
  return TWITE_OK;
}

static void note(void *context, twite_log_level level, const char *message) {
  mock *m = context;
  m->warnings += level == TWITE_LOG_WARNING;
  snprintf(m->warning, sizeof m->warning, "%s", message);
}

void mock_init(mock *m) {
  *m = (mock){
      {sizeof m->table, TWITE_DELEGATE_VERSION, "mock", "colour", .devices = devices, open_mock,
       close_mock, supports, compile, release, create, release, resize, run},
      {sizeof m->delegation, &m->table, .all_partitions = true, .log = note, .log_context = m},
      .driver = "1"};
}

twite_status finish_model(twite_model *model, const mock *m, twite_error *error) {
  twite_status status =
      model->host ? tw_host_open(model->host, &m->delegation, &model->module.region, error)
                  : TWITE_OK;
  if (!status) status = tw_model_build(model, false, error);
  if (status) twite_model_free(model);
  return status;
}

twite_status mock_open(mock *m, recipe *make, uint64_t seed, twite_model **result,
                       twite_error *error) {
  twite_model *model = begin_model(make, seed, best_isa());
  model->host = TW_NEW(&model->module.region, tw_host, 1);
  const twite_status status = finish_model(model, m, error);
  *result = status ? NULL : model;
  return status;
}

tw_tensor *add_numbered(builder *b) {
  char name[24];
  snprintf(name, sizeof name, "%zu", b->graph->node_count);
  return tw_graph_add_tensor(
      b->graph, tw_region_text(&b->graph->module->region, name, strlen(name)), TWITE_F32);
}

// A reshape to the shape of `like`, which a shape that the run computes makes open a stretch.
static tw_tensor *add_reshape(builder *b, tw_tensor *x, tw_tensor *like, tw_tensor *zeros) {
  tw_tensor *shape = add_value(b, TWITE_I64, 0), *out;
  add_node(b, (tw_node){&tw_op_shape, TW_IN(like), TW_OUT(shape)});
  if (zeros)
    shape =
        add_node(b, (tw_node){&tw_op_add, TW_IN(shape, zeros), TW_OUT(add_value(b, TWITE_I64, 0))});
  out = add_numbered(b);
  out->shape = x->shape;
  assert_ok(tw_graph_add_node(b->graph, &(tw_node){&tw_op_reshape, TW_IN(x, shape), TW_OUT(out)},
                              &error));
  return out;
}

static tw_tensor *add_variable_use(builder *b, tw_tensor *x, int32_t variable) {
  assert_ok(tw_add_assign_variable(b->graph, variable, x, &error));
  tw_tensor *out = add_numbered(b);
  out->shape = x->shape;
  assert_ok(tw_add_read_variable(b->graph, variable, out, &error));
  return out;
}

void make_tangle(builder *b) {
  tw_tensor *made[2 * MAX_NODES] = {add_input(b, TWITE_F32, SHAPE(3, 4))};
  tw_tensor *zeros = add_input(b, TWITE_I64, SHAPE(2));
  int32_t variable;
  assert_ok(tw_add_variable(b->graph->module, &(tw_variable){{"v", TWITE_F32, SHAPE(3, 4)}, true},
                            &variable, &error));
  int64_t count = 1;
  for (const size_t nodes = (size_t)between(b, 1, 57); b->graph->node_count < nodes; count++) {
    tw_tensor *x = made[between(b, count > 3 ? count - 3 : 0, count - 1)],
              *y = made[between(b, 0, count - 1)];
    const int64_t kind = between(b, 0, 19);
    if (kind < 10) {
      const tw_op *op = ONE_OF(b, const tw_op *, &tw_op_add, &tw_op_sub, &tw_op_mul);
      if (one_in(b, 4)) y = add_random(b, TWITE_F32, SHAPE(4), 1);
      made[count] =
          add_node(b, (tw_node){op, TW_IN(x, y), TW_OUT(add_numbered(b)), .clamp = {-1, 1}});
    } else if (kind < 14) {
      made[count] = add_node(
          b, (tw_node){kind < 13 ? &tw_op_tanh : &tw_op_sin, TW_IN(x), TW_OUT(add_numbered(b))});
    } else if (kind < 17) {
      made[count] = add_reshape(b, x, y, kind == 16 ? zeros : NULL);
    } else if (kind < 19) {
      tw_tensor *both = add_node(b, (tw_node){&tw_op_concat, TW_IN(x, y), TW_OUT(add_numbered(b))});
      made[count] = add_numbered(b);
      made[count + 1] = add_numbered(b);
      add_node(b, (tw_node){&tw_op_split, TW_IN(both), TW_OUT(made[count], made[count + 1])});
      count++;
    } else {
      made[count] = add_variable_use(b, x, variable);
    }
  }
  add_output(b, made[count - 1]);
  for (int64_t more = between(b, 0, 4); more > 0; more--)
    add_output(b, made[between(b, 0, count - 1)]);
}

void assert_same_run(twite_session *session, twite_session *reference, int64_t rows) {
  twite_session *const both[] = {session, reference};
  for (size_t s = 0; s < 2; s++) {
    if (rows >= 0) {
      assert_ok(twite_session_resize_input(both[s], 0, (int64_t[]){rows, 4}, 2, &error));
      float *data = twite_session_input_data(both[s], 0);
      for (int64_t i = 0; i < 4 * rows; i++) data[i] = sinf((float)(i + rows));
    }
    assert_ok(twite_session_run(both[s], &error));
  }
  for (size_t i = 0; twite_session_output(reference, i); i++) {
    const tw_tensor *got = twite_session_output(session, i),
                    *want = twite_session_output(reference, i);
    assert_true(tw_shape_equal(&got->shape, &want->shape));
    for (size_t k = 0; k < tw_elements(want); k++)
      assert_true(fabs(tw_float_at(got, k) - tw_float_at(want, k)) < 1e-4);
  }
}
