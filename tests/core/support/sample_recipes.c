// Graphs that read images between their pixels, fold patches, and choose among boxes.
#include "recipes.h"

#include "ops/spatial/detection.h"
#include "ops/spatial/sample.h"

static int64_t some_channels(builder *b) { return between(b, 1, one_in(b, 3) ? 90 : 4); }

// Constant values within ±`reach`. Now and then some are whole, halves, huge or not finite.
static tw_tensor *add_places(builder *b, tw_shape shape, float reach) {
  tw_tensor *places = add_random(b, TWITE_F32, shape, reach);
  for (size_t i = 0, count = one_in(b, 2) ? tw_elements(places) : 0; i < count; i++)
    if (one_in(b, 20))
      tw_set_float(places, i, ONE_OF(b, double, 0, 1, -1, 0.5, 3e9, -1e30, INFINITY, NAN));
  return places;
}

static tw_shape some_images(builder *b, int axes, int64_t channels) {
  tw_shape shape = {axes + 2, {between(b, 1, 2)}};
  for (int axis = 1; axis <= axes; axis++) shape.dims[axis] = between(b, 1, axes < 3 ? 12 : 5);
  shape.dims[axes + 1] = channels;
  return shape;
}

static void finish(builder *b, tw_node node) {
  tw_tensor *out = add_value(b, TWITE_F32, 0);
  node.out = &out;
  node.out_count = 1;
  add_output(b, add_node(b, node));
}

void make_grid_sample(builder *b) {
  const tw_grid_sample_attrs attrs = {(tw_filtering)between(b, 0, 2), (tw_beyond)between(b, 0, 2),
                                      one_in(b, 2)};
  const int axes = (int)between(b, 1, 3);
  const bool has_few_points = axes == 2 && one_in(b, 3);
  tw_tensor *images = has_few_points
                          ? add_nhwc_input(b, TWITE_F32, SHAPE(2, 30, 41, between(b, 1, 9)))
                          : add_input(b, TWITE_F32, some_images(b, axes, some_channels(b)));
  tw_shape shape = some_images(b, axes, axes);
  shape.dims[0] = images->shape.dims[0];
  if (one_in(b, 20)) shape.dims[1] = 70;
  finish(b, (tw_node){&tw_op_grid_sample, &attrs,
                      TW_IN(images, add_places(b, shape, one_in(b, 2) ? 1.2F : 6))});
}

static tw_window some_window(builder *b, int axes) {
  tw_window window = {.rank = axes};
  for (int axis = 0; axis < axes; axis++) {
    window.stride[axis] = (int32_t)between(b, 1, one_in(b, 3) ? 6 : 2);
    window.dilation[axis] = (int32_t)between(b, 1, 2);
    window.before[axis] = (int32_t)between(b, 0, 4);
    window.after[axis] = 4 - window.before[axis];
  }
  return window;
}

void make_deformed_patches(builder *b) {
  const int axes = (int)between(b, 2, 3);
  tw_patch_window_attrs attrs = {some_window(b, axes), .groups = (int32_t)between(b, 1, 3),
                                 .parts = (int32_t)between(b, 1, 2)};
  tw_tensor *images =
      add_input(b, TWITE_F32, some_images(b, axes, between(b, 1, 12) * attrs.groups * attrs.parts));
  tw_shape shape = images->shape;
  shape.dims[axes + 1] = attrs.groups;
  for (int axis = 0; axis < axes; axis++) {
    attrs.size[axis] = (int32_t)between(b, 1, 5 - axes);
    shape.dims[axis + 1] =
        tw_window_span(&attrs.window, axis, shape.dims[axis + 1], attrs.size[axis]).out;
    shape.dims[axes + 1] *= attrs.size[axis];
  }
  tw_tensor *gains = one_in(b, 2) ? add_input(b, TWITE_F32, shape) : NULL;
  shape.dims[axes + 1] *= axes;
  finish(b,
         (tw_node){&tw_op_deformed_patches, &attrs, TW_IN(images, add_places(b, shape, 2), gains)});
}

// Regions may be upside down, or lie partly or wholly outside.
void make_region_pool(builder *b) {
  const tw_region_pool_attrs attrs = {
      .size = {(int32_t)between(b, 1, 4), (int32_t)between(b, 1, one_in(b, 8) ? 50 : 4)},
      .samples = (int32_t)between(b, 0, 3),
      .scale = uniform(b, 0.5F, 1.5F),
      .half_pixel = one_in(b, 2),
      .maximum = one_in(b, 3)};
  tw_tensor *images = add_input(b, TWITE_F32, some_images(b, 2, some_channels(b)));
  const int64_t count = between(b, 1, 20);
  tw_tensor *regions = add_random(b, TWITE_F32, SHAPE(count, 4), 0),
            *numbers = add_random(b, TWITE_I64, SHAPE(count), 0);
  for (size_t i = 0; i < tw_elements(regions); i++) {
    tw_set_float(regions, i, one_in(b, 4) ? (float)between(b, 0, 9) : uniform(b, -3, 14));
    tw_set_int(numbers, i / 4, between(b, 0, images->shape.dims[0] - 1));
  }
  finish(b, (tw_node){&tw_op_region_pool, &attrs, TW_IN(images, regions, numbers)});
}

void make_fold_patches(builder *b) {
  const int axes = (int)between(b, 2, 3);
  const tw_window window = some_window(b, axes);
  int64_t extents[3], size[3], depth = between(b, 1, 5), windows = 1;
  for (int axis = 0; axis < axes; axis++) {
    extents[axis] = between(b, 1, axis + 1 < axes ? 7 : 50);
    depth *= size[axis] = between(b, 1, 3);
    windows *= tw_window_span(&window, axis, extents[axis], size[axis]).out;
  }
  tw_tensor *patches = add_input(b, TWITE_F32, SHAPE(between(b, 1, 2), depth, windows));
  finish(b, (tw_node){&tw_op_fold_patches, &window,
                      TW_IN(patches, tw_graph_add_ints(b->graph, extents, (size_t)axes),
                            tw_graph_add_ints(b->graph, size, (size_t)axes))});
}

static tw_tensor *add_number(builder *b, float value) {
  return tw_graph_add_constant(b->graph, TWITE_F32, &(tw_shape){0}, &value);
}

// Scores are often equal. A long list of boxes that overlap much takes several bands.
void make_suppression(builder *b) {
  const bool by_class = one_in(b, 2);
  const int64_t images = between(b, 1, 2), count = between(b, 1, one_in(b, 4) ? 4000 : 90),
                most = between(b, 1, 60);
  tw_tensor *boxes = add_input(b, TWITE_F32, by_class ? SHAPE(images, count, 4) : SHAPE(count, 4));
  tw_tensor *scores =
      add_random(b, TWITE_F32, by_class ? SHAPE(images, between(b, 1, 3), count) : SHAPE(count), 1);
  const bool has_nan = one_in(b, 4);
  for (size_t i = 0; i < tw_elements(scores); i++)
    if (one_in(b, 5))
      tw_set_float(scores, i,
                   ONE_OF(b, double, 0, -0., 0.75, -INFINITY, INFINITY, has_nan ? NAN : 1));
  tw_tensor *least = by_class && one_in(b, 2) ? NULL : add_number(b, uniform(b, -1, 0.9F));
  tw_tensor *limit = add_number(b, ONE_OF(b, float, 0, 0.05F, 0.3F, 0.9F));
  tw_tensor *out[] = {add_value(b, TWITE_I32, 0), add_value(b, TWITE_I32, 0),
                      add_value(b, TWITE_F32, 0)};
  add_node(b, (tw_node){by_class ? &tw_op_class_suppression : &tw_op_non_max_suppression,
                        by_class ? &(tw_class_suppression_attrs){one_in(b, 2)} : NULL,
                        TW_IN(boxes, scores, tw_graph_add_ints(b->graph, &most, 1), limit, least),
                        .out = out, .out_count = by_class ? 2 : 3});
  for (size_t i = 0; i < (by_class ? 2U : 3U); i++) add_output(b, out[i]);
}
