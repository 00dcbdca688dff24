#include "ops/spatial/detection.h"

#include "base/arith.h"
#include "ops/check.h"
#include "ops/work.h"

typedef tw_box box;

static float smaller(float a, float b) { return b < a ? b : a; }
static float larger(float a, float b) { return a < b ? b : a; }
static float area(box b) { return (b.bottom - b.top) * (b.right - b.left); }

// The intersection over the union.
static float overlap(box a, box b) {
  if (area(a) <= 0 || area(b) <= 0) return 0;
  const float shared = larger(smaller(a.bottom, b.bottom) - larger(a.top, b.top), 0) *
                       larger(smaller(a.right, b.right) - larger(a.left, b.left), 0);
  return shared / (area(a) + area(b) - shared);
}

typedef struct candidate {
  float score;
  uint32_t index, compared; // How many of the kept boxes its score already allows for.
} candidate;

// A binary heap with the best candidate on top: few are ever taken, so a sort would be wasted.
typedef struct queue {
  candidate *items;
  size_t count;
} queue;

static bool is_better(candidate a, candidate b) {
  return a.score > b.score || (a.score == b.score && a.index < b.index);
}

static void push(queue *q, candidate item) {
  size_t at = q->count++;
  for (; at && is_better(item, q->items[(at - 1) / 2]); at = (at - 1) / 2)
    q->items[at] = q->items[(at - 1) / 2];
  q->items[at] = item;
}

static candidate pop(queue *q) {
  const candidate best = q->items[0], item = q->items[--q->count];
  size_t at = 0;
  for (size_t child = 1; child < q->count; at = child, child = 2 * at + 1) {
    child += child + 1 < q->count && is_better(q->items[child + 1], q->items[child]);
    if (!is_better(q->items[child], item)) break;
    q->items[at] = q->items[child];
  }
  q->items[at] = item;
  return best;
}

enum { BOXES, SCORES, MOST, MAX_OVERLAP, MIN_SCORE, SIGMA };

static twite_status suppression_check(const tw_node *node, twite_error *error) {
  for (size_t i = SCORES; i < node->in_count; i++)
    TW_TRY(tw_need_type(node->in[i], i == MOST ? TW_INDICES : TW_TYPE(F32), error));
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(tw_need_type(node->out[i], i < 2 ? TW_INDICES : TW_TYPE(F32), error));
  return TWITE_OK;
}

static twite_status suppression_shape(const tw_node *node, twite_error *error) {
  const tw_shape wanted = {2, {(int64_t)tw_elements(node->in[SCORES]), 4}};
  if (!tw_shape_equal(&node->in[BOXES]->shape, &wanted))
    return tw_fail(error, TWITE_INVALID, "the boxes are %s, and must be %s",
                   tw_shape_text(&node->in[BOXES]->shape).text, tw_shape_text(&wanted).text);
  for (size_t i = MOST; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], 1, error));
  for (size_t i = 0; i < node->out_count; i++)
    node->out[i]->shape = (tw_shape){i != 1, {tw_int_at(node->in[MOST], 0)}};
  return TWITE_OK;
}

static size_t suppression_scratch(const tw_node *node) {
  return tw_size_mul(tw_elements(node->in[SCORES]), sizeof(candidate));
}

box tw_box_at(const tw_node *node, size_t index) {
  const float *c = (const float *)node->in[BOXES]->data + 4 * index;
  if (node->op == &tw_op_class_suppression &&
      ((const tw_class_suppression_attrs *)node->attrs)->centred)
    return (box){.top = c[0] - c[2] / 2,
                 .left = c[1] - c[3] / 2,
                 .bottom = c[0] + c[2] / 2,
                 .right = c[1] + c[3] / 2};
  return (box){.top = smaller(c[0], c[2]),
               .left = smaller(c[1], c[3]),
               .bottom = larger(c[0], c[2]),
               .right = larger(c[1], c[3])};
}

static twite_status suppression_reference(const tw_node *node, twite_error *error) {
  const float max_overlap = (float)tw_float_at(node->in[MAX_OVERLAP], 0);
  const float min_score = (float)tw_float_at(node->in[MIN_SCORE], 0);
  const float sigma = node->in[SIGMA] ? (float)tw_float_at(node->in[SIGMA], 0) : 0;
  if (!(sigma >= 0)) return tw_fail(error, TWITE_INVALID, "sigma cannot be %g", sigma);
  const float *scores = node->in[SCORES]->data;
  queue q = {node->scratch, 0};
  for (uint32_t i = 0, count = (uint32_t)tw_elements(node->in[SCORES]); i < count; i++)
    if (scores[i] > min_score) push(&q, (candidate){scores[i], i});
  for (size_t i = 0; i < node->out_count; i++)
    if (tw_elements(node->out[i])) tw_fill_zeros(node->out[i]);

  uint32_t kept = 0;
  while (q.count && kept < tw_elements(node->out[0])) {
    const candidate next = pop(&q);
    const box mine = tw_box_at(node, next.index);
    float score = next.score;
    for (size_t k = kept; k > next.compared && score > min_score; k--) {
      const float shared = overlap(mine, tw_box_at(node, (size_t)tw_int_at(node->out[0], k - 1)));
      if (sigma > 0) score *= expf(-0.5F / sigma * shared * shared);
      if (shared >= max_overlap) score = min_score;
    }
    if (score == next.score) {
      if (node->out_count > 2) tw_set_float(node->out[2], kept, score);
      tw_set_int(node->out[0], kept++, next.index);
    } else if (score > min_score) {
      push(&q, (candidate){score, next.index, kept});
    }
  }
  tw_set_int(node->out[1], 0, kept);
  return TWITE_OK;
}

const tw_op tw_op_non_max_suppression = {.name = "NonMaxSuppression",
                                         .inputs = 5,
                                         .max_inputs = 6,
                                         .outputs = 2,
                                         .max_outputs = 3,
                                         .types = TW_TYPE(F32),
                                         .shape_inputs = TW_INPUT(MOST),
                                         .check = suppression_check,
                                         .shape = suppression_shape,
                                         .scratch = suppression_scratch,
                                         .reference = suppression_reference,
                                         .work = tw_quadratic_work};

static size_t most_of_a_class(const tw_node *node) {
  return (size_t)tw_clamp(tw_int_at(node->in[MOST], 0), 0, node->in[SCORES]->shape.dims[2]);
}

static twite_status class_suppression_shape(const tw_node *node, twite_error *error) {
  const tw_shape *scores = &node->in[SCORES]->shape;
  TW_TRY(tw_need_rank(node->in[SCORES], 3, error));
  if (!tw_shape_equal(&node->in[BOXES]->shape,
                      &(tw_shape){3, {scores->dims[0], scores->dims[2], 4}}))
    return tw_fail(error, TWITE_INVALID, "the boxes, %s, do not fit the scores, %s",
                   tw_shape_text(&node->in[BOXES]->shape).text, tw_shape_text(scores).text);
  for (size_t i = MOST; i < node->in_count; i++) TW_TRY(tw_need_count(node->in[i], 1, error));
  node->out[0]->shape =
      (tw_shape){2, {(int64_t)(tw_count_before(scores, 2) * most_of_a_class(node)), 3}};
  node->out[1]->shape = (tw_shape){1, {1}};
  return TWITE_OK;
}

static twite_status class_suppression_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_tensor *rows = node->out[0], *least = node->in[MIN_SCORE];
  const tw_shape *shape = &node->in[SCORES]->shape;
  const size_t classes = (size_t)shape->dims[1], count = (size_t)shape->dims[2];
  const float max_overlap = (float)tw_float_at(node->in[MAX_OVERLAP], 0);
  const size_t most = most_of_a_class(node);
  size_t kept = 0;
  if (tw_elements(rows)) tw_fill_zeros(rows);
  for (size_t list = 0; most && list < tw_count_before(shape, 2); list++) {
    const float *scores = (const float *)node->in[SCORES]->data + list * count;
    const size_t image = list / classes, first = kept;
    queue q = {node->scratch, 0};
    for (uint32_t i = 0; i < count; i++)
      if (!least || scores[i] > tw_float_at(least, 0)) push(&q, (candidate){scores[i], i});
    while (q.count && kept - first < most) {
      const size_t index = pop(&q).index;
      const box mine = tw_box_at(node, image * count + index);
      bool is_clear = true;
      for (size_t k = first; k < kept && is_clear; k++) {
        const box other = tw_box_at(node, image * count + (size_t)tw_int_at(rows, 3 * k + 2));
        is_clear = !(overlap(mine, other) > max_overlap);
      }
      const size_t row[] = {image, list % classes, index};
      for (size_t i = 0; is_clear && i < 3; i++) tw_set_int(rows, 3 * kept + i, (int64_t)row[i]);
      kept += is_clear;
    }
  }
  tw_set_int(node->out[1], 0, (int64_t)kept);
  return TWITE_OK;
}

const tw_op tw_op_class_suppression = {.name = "ClassSuppression",
                                       .attrs_size = sizeof(tw_class_suppression_attrs),
                                       .inputs = 4,
                                       .max_inputs = 5,
                                       .outputs = 2,
                                       .types = TW_TYPE(F32),
                                       .shape_inputs = TW_INPUT(MOST),
                                       .check = suppression_check,
                                       .shape = class_suppression_shape,
                                       .scratch = suppression_scratch,
                                       .reference = class_suppression_reference,
                                       .work = tw_quadratic_work};

enum { ANCHORS = 2 };
enum { OUT_BOXES, OUT_CLASSES, OUT_SCORES, OUT_COUNT };

static twite_status detection_check(const tw_node *node, twite_error *error) {
  const tw_detection_attrs *attrs = node->attrs;
  for (size_t i = 0; i < node->in_count; i++) {
    TW_TRY(tw_need_type(node->in[i], node->op->types, error));
    if (node->in[i]->type != TWITE_F32) TW_TRY(tw_need_quantized(node->in[i], error));
  }
  for (size_t i = 0; i < node->out_count; i++)
    TW_TRY(tw_need_type(node->out[i], TW_TYPE(F32), error));
  if (attrs->classes < 1 || attrs->max_detections < 0 || attrs->classes_per_detection < 1 ||
      (attrs->by_class && attrs->detections_per_class < 1))
    return tw_fail(error, TWITE_INVALID, "the numbers of classes and detections must be positive");
  if (attrs->max_overlap > 0 && attrs->max_overlap <= 1) return TWITE_OK;
  return tw_fail(error, TWITE_INVALID, "the overlap threshold cannot be %g", attrs->max_overlap);
}

static twite_status detection_shape(const tw_node *node, twite_error *error) {
  const tw_detection_attrs *attrs = node->attrs;
  TW_TRY(tw_need_rank(node->in[BOXES], 3, error));
  TW_TRY(tw_need_rank(node->in[SCORES], 3, error));
  const tw_shape *boxes = &node->in[BOXES]->shape, *scores = &node->in[SCORES]->shape;
  const int64_t background = scores->dims[2] - attrs->classes;
  if (boxes->dims[0] != 1 || scores->dims[0] != 1 || boxes->dims[1] != scores->dims[1] ||
      boxes->dims[2] < 4 || background < 0 || background > 1)
    return tw_fail(error, TWITE_INVALID,
                   "boxes %s and scores %s are not one image's, of %d classes",
                   tw_shape_text(boxes).text, tw_shape_text(scores).text, attrs->classes);
  TW_TRY(tw_need_count(node->in[ANCHORS], 4 * (size_t)boxes->dims[1], error));
  const int64_t slots = (int64_t)attrs->max_detections * attrs->classes_per_detection;
  node->out[OUT_BOXES]->shape = (tw_shape){3, {1, slots, 4}};
  node->out[OUT_CLASSES]->shape = node->out[OUT_SCORES]->shape = (tw_shape){2, {1, slots}};
  node->out[OUT_COUNT]->shape = (tw_shape){1, {1}};
  return TWITE_OK;
}

typedef struct detection {
  box place;
  candidate found;
} detection;

static size_t box_count(const tw_node *node) { return (size_t)node->in[BOXES]->shape.dims[1]; }

// The kept detections, then a queue for boxes or for one box's classes.
static size_t detection_scratch(const tw_node *node) {
  const tw_detection_attrs *attrs = node->attrs;
  const size_t longest = tw_max(box_count(node), (size_t)attrs->classes);
  return tw_size_add(tw_size_mul(box_count(node), sizeof(detection)),
                     tw_size_mul(longest, sizeof(candidate)));
}

static float dequantize(const tw_tensor *tensor, int32_t stored) {
  return (float)(stored - tw_zero_point(tensor)) * tw_scale(tensor);
}

// The largest of `count` real values. They go in runs of a fixed length, which compile to vectors.
static float largest(const tw_tensor *tensor, size_t first, size_t count) {
  enum { RUN = 16 };
  if (tensor->type == TWITE_F32) {
    const float *values = (const float *)tensor->data + first;
    float best = values[0];
    if (count >= RUN) {
      float bests[RUN];
      for (size_t i = 0; i < RUN; i++) bests[i] = best;
      for (; count >= RUN; count -= RUN, values += RUN)
        for (size_t i = 0; i < RUN; i++) bests[i] = larger(bests[i], values[i]);
      for (size_t i = 0; i < RUN; i++) best = larger(best, bests[i]);
    }
    for (size_t i = 0; i < count; i++) best = larger(best, values[i]);
    return best;
  }
  const uint8_t *values = (const uint8_t *)tensor->data + first;
  const uint8_t sign = tensor->type == TWITE_I8 ? 128 : 0;
  uint8_t best = 0;
  for (; count >= RUN; count -= RUN, values += RUN)
    for (size_t i = 0; i < RUN; i++)
      best = (uint8_t)(values[i] ^ sign) > best ? (uint8_t)(values[i] ^ sign) : best;
  for (size_t i = 0; i < count; i++) best = (uint8_t)tw_max(best, values[i] ^ sign);
  return dequantize(tensor, best - sign);
}

static float best_score(const tw_node *node, size_t index, size_t first_class, size_t classes) {
  const tw_detection_attrs *attrs = node->attrs;
  const size_t row_end = (index + 1) * (size_t)node->in[SCORES]->shape.dims[2];
  return largest(node->in[SCORES], row_end - (size_t)attrs->classes + first_class, classes);
}

static box decode(const tw_node *node, size_t index) {
  const tw_detection_attrs *attrs = node->attrs;
  double code[4], anchor[4];
  for (size_t i = 0; i < 4; i++) {
    const size_t at = index * (size_t)node->in[BOXES]->shape.dims[2] + i;
    code[i] = (double)largest(node->in[BOXES], at, 1) / attrs->scales[i];
    anchor[i] = largest(node->in[ANCHORS], 4 * index + i, 1);
  }
  const float y = (float)(code[0] * anchor[2] + anchor[0]);
  const float x = (float)(code[1] * anchor[3] + anchor[1]);
  const float half_height = (float)(exp(code[2]) * anchor[2] / 2);
  const float half_width = (float)(exp(code[3]) * anchor[3] / 2);
  return (box){.top = y - half_height,
               .left = x - half_width,
               .bottom = y + half_height,
               .right = x + half_width};
}

static queue empty_queue(const tw_node *node) {
  return (queue){(candidate *)((detection *)node->scratch + box_count(node)), 0};
}

// Leaves at the start of the scratch the boxes that survive, judged by their best score in a run of
// classes, and returns their number.
static size_t suppress(const tw_node *node, size_t first_class, size_t classes, size_t most) {
  const tw_detection_attrs *attrs = node->attrs;
  queue q = empty_queue(node);
  for (uint32_t i = 0; i < box_count(node); i++) {
    const float score = best_score(node, i, first_class, classes);
    if (score >= attrs->min_score) push(&q, (candidate){score, i});
  }
  detection *kept = node->scratch;
  size_t count = 0;
  while (q.count && count < most) {
    const candidate next = pop(&q);
    const box place = decode(node, next.index);
    size_t k = 0;
    while (k < count && !(overlap(kept[k].place, place) > attrs->max_overlap)) k++;
    if (k == count) kept[count++] = (detection){place, next};
  }
  return count;
}

typedef struct results {
  box *boxes;
  float *classes, *scores;
} results;

static void put(const results *out, size_t slot, box place, float label, float score) {
  out->boxes[slot] = place;
  out->classes[slot] = label;
  out->scores[slot] = score;
}

static size_t detect_by_box(const tw_node *node, const results *out) {
  const tw_detection_attrs *attrs = node->attrs;
  const detection *kept = node->scratch;
  const size_t classes = (size_t)attrs->classes, slots = (size_t)attrs->classes_per_detection;
  const size_t count = suppress(node, 0, classes, (size_t)attrs->max_detections);
  for (size_t k = 0; k < count; k++) {
    queue q = empty_queue(node);
    for (uint32_t label = 0; label < classes; label++)
      push(&q, (candidate){best_score(node, kept[k].found.index, label, 1), label});
    for (size_t slot = 0; slot < slots && q.count; slot++) {
      const candidate best = pop(&q);
      put(out, k * slots + slot, kept[k].place, (float)best.index, best.score);
    }
  }
  return count;
}

static size_t detect_by_class(const tw_node *node, const results *out) {
  const tw_detection_attrs *attrs = node->attrs;
  const detection *kept = node->scratch;
  const size_t most = (size_t)attrs->max_detections;
  size_t total = 0;
  for (size_t label = 0; label < (size_t)attrs->classes; label++) {
    const size_t count =
        suppress(node, label, 1, tw_min(most, (size_t)attrs->detections_per_class));
    for (size_t k = 0; k < count; k++) {
      size_t slot = total;
      for (; slot && out->scores[slot - 1] < kept[k].found.score; slot--)
        if (slot < most)
          put(out, slot, out->boxes[slot - 1], out->classes[slot - 1], out->scores[slot - 1]);
      if (slot < most) put(out, slot, kept[k].place, (float)label, kept[k].found.score);
      total += total < most;
    }
  }
  return total;
}

static twite_status detection_reference(const tw_node *node, twite_error *error) {
  (void)error;
  const tw_detection_attrs *attrs = node->attrs;
  const results out = {node->out[OUT_BOXES]->data, node->out[OUT_CLASSES]->data,
                       node->out[OUT_SCORES]->data};
  for (size_t slot = 0; slot < tw_elements(node->out[OUT_SCORES]); slot++)
    put(&out, slot, (box){0}, 0, 0);
  size_t count = 0;
  if (box_count(node)) count = (attrs->by_class ? detect_by_class : detect_by_box)(node, &out);
  tw_set_float(node->out[OUT_COUNT], 0, (double)count);
  return TWITE_OK;
}

const tw_op tw_op_detection = {.name = "Detection",
                               .attrs_size = sizeof(tw_detection_attrs),
                               .inputs = 3,
                               .outputs = 4,
                               .types = TW_TYPE(F32) | TW_BYTES,
                               .check = detection_check,
                               .shape = detection_shape,
                               .scratch = detection_scratch,
                               .reference = detection_reference,
                               .work = tw_quadratic_work};
