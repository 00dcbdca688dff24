#include "support/recipes.h"

#include "ops/elementwise/binary.h"
#include "runtime/arena.h"

static void live_blocks_never_overlap(void **state) {
  (void)state;
  enum { MOST = 3000 }; // Several of the planner's windows, and more than it lets live at once.
  static tw_block blocks[MOST], *workspace[2 * MOST];
  for (uint64_t seed = 0; seed < 30; seed++) {
    builder b = {.random = seed};
    const size_t count = (size_t)between(&b, 1, MOST);
    for (size_t i = 0, step = 0; i < count; i++, step += (size_t)between(&b, 0, 1)) {
      const size_t life = (size_t)between(&b, 0, one_in(&b, seed % 3 ? 30 : 1) ? MOST : 4);
      blocks[i] = (tw_block){TW_ALIGNMENT * (size_t)between(&b, 0, 99), step, step + life};
    }
    const size_t size = tw_place_blocks(blocks, count, workspace);
    for (const tw_block *x = blocks; x < blocks + count; x++) {
      assert_true(x->offset % TW_ALIGNMENT == 0 && x->offset + x->size <= size);
      for (const tw_block *y = x + 1; y < blocks + count && y->first <= x->last; y++)
        assert_true(!x->size || !y->size || x->offset + x->size <= y->offset ||
                    y->offset + y->size <= x->offset);
    }
  }
}

// Table 2 of the MobileNetV2 paper, up to the pool. The seed chooses the type.
static void make_mobilenet_v2(builder *b) {
  static const int stages[][4] = {{1, 16, 1, 1}, {6, 24, 2, 2},  {6, 32, 3, 2}, {6, 64, 4, 2},
                                  {6, 96, 3, 1}, {6, 160, 3, 2}, {6, 320, 1, 1}};
  const twite_type type = (twite_type)b->random;
  const scheme s = {type, type};
  const tw_range relu6 = {0, 6};
  tw_tensor *x = add_conv(b, s, add_input(b, type, SHAPE(1, 224, 224, 3)), 32, 3, 2, relu6);
  for (size_t stage = 0; stage < TW_LENGTH(stages); stage++) {
    const int expansion = stages[stage][0], channels = stages[stage][1];
    for (int i = 0; i < stages[stage][2]; i++) {
      tw_tensor *y =
          expansion > 1 ? add_conv(b, s, x, expansion * x->shape.dims[3], 1, 1, relu6) : x;
      y = add_conv(b, s, y, 0, 3, i ? 1 : stages[stage][3], relu6);
      y = add_conv(b, s, y, channels, 1, 1, TW_NO_CLAMP);
      x = i ? add_node(b, (tw_node){&tw_op_add, TW_IN(x, y), TW_OUT(add_value(b, type, 3))}) : y;
    }
  }
  add_output(b, add_conv(b, s, x, 1280, 1, 1, relu6));
}

// The most is live at the first stride-2 depthwise layer: its input and output. The bound leaves no
// room for scratch, and the arena's figure includes the image.
static void check_mobilenet(twite_type type, const tw_isa *isa) {
  const size_t live = (112 * 112 * 96 + 56 * 56 * 96) * tw_type_size(type);
  twite_model *model = build_model(make_mobilenet_v2, type, isa);
  twite_session *session = start_session(model, 1, 0);
  const size_t arena = twite_session_arena_bytes(session);
  print_message("%s, %s: arena %zu, live %zu, %.2f times\n", twite_type_name(type),
                isa ? "fused" : "node by node", arena, live, (double)arena / (double)live);
  assert_true((double)arena <= 1.15 * (double)live);
  twite_session_free(session);
  twite_model_free(model);
}

static void mobilenet_v2_is_near_its_live_set(void **state) {
  (void)state;
  check_mobilenet(TWITE_F32, NULL);
  check_mobilenet(TWITE_F32, best_isa());
  check_mobilenet(TWITE_I8, best_isa());
}

static void a_bottleneck_is_one_step(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 24; seed++) {
    twite_model *model = build_model(make_bottleneck, seed, best_isa());
    twite_session *session = start_session(model, 1, seed);
    twite_step step = {.size = sizeof step};
    size_t index = 0;
    while (twite_session_step(session, index, &step) && !step.multiplies) index++;
    assert_string_equal(step.kernel, "depthwise"); // The convolution before it has joined it.
    twite_session_free(session);
    twite_model_free(model);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(live_blocks_never_overlap),
                                     cmocka_unit_test(mobilenet_v2_is_near_its_live_set),
                                     cmocka_unit_test(a_bottleneck_is_one_step)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
