// Keeps a builder from ignoring a part of its operator. What the builder reads is recorded, and any
// option or input that is left over is refused, so a field that the schema gains is never misread.
#include "formats/tflite/scope.h"

#include "base/arith.h"

// The options that cannot change a result, by the tag of their table.
static const struct {
  int tag;
  uint32_t slots;
} harmless[] = {
    // ResizeBilinear's new_height and new_width were retired for the second input.
    {15, TW_FB_SLOT(0) | TW_FB_SLOT(1)},
    // These repeat the number of inputs or outputs.
    {35, TW_FB_SLOT(0)}, // Split's num_splits
    {59, TW_FB_SLOT(0)}, // Pack's values_count
    {64, TW_FB_SLOT(0)}, // Unpack's num
    {79, TW_FB_SLOT(0)}, // SplitV's num_splits
    // These repeat what the tensors tell, and LiteRT's kernels go by the tensors too.
    {37, TW_FB_SLOT(0) | TW_FB_SLOT(1)}, // Cast's in_data_type and out_data_type
    {71, TW_FB_SLOT(5)},                 // UnidirectionalSequenceLSTM's diagonal_recurrent_tensors
    // These ask for checks of the indices, or make promises about them.
    {50, TW_FB_SLOT(0)}, // SparseToDense's validate_indices
    {TW_OPTIONS_2(7),
     TW_FB_SLOT(0) | TW_FB_SLOT(5)},   // Scatter's indices_are_sorted, unique_indices
    {TW_OPTIONS_2(16), TW_FB_SLOT(5)}, // Gather's indices_are_sorted
    // A composite's name, attributes, their format and its version only describe the subgraph,
    // which is what runs.
    {TW_OPTIONS_2(21), TW_FB_SLOT(0) | TW_FB_SLOT(2) | TW_FB_SLOT(3) | TW_FB_SLOT(4)},
    // Circle's own tools take a GRU's first axis as its steps, whatever time_major says.
    {251, TW_FB_SLOT(2)},
};

static uint32_t harmless_slots(int tag) {
  for (size_t i = 0; i < TW_LENGTH(harmless); i++)
    if (harmless[i].tag == tag) return harmless[i].slots;
  return 0;
}

// An operator has two unions of options.
static const struct {
  size_t tag_slot, table_slot;
  int first_tag;
} unions[] = {{OPERATOR_OPTIONS_TAG, OPERATOR_OPTIONS, 0},
              {OPERATOR_OPTIONS_2_TAG, OPERATOR_OPTIONS_2, TW_OPTIONS_2(0)}};

static int tag_in(tw_fb_table table, size_t which) {
  return unions[which].first_tag + tw_fb_u8(table, unions[which].tag_slot, 0);
}

tw_fb_table tw_tflite_options(tw_fb_table table, int wanted, uint32_t *slots) {
  const size_t which = wanted >= TW_OPTIONS_2(0);
  if (!wanted || tag_in(table, which) != wanted) return (tw_fb_table){.file = table.file};
  tw_fb_table options = tw_fb_child(table, unions[which].table_slot);
  options.slots_read = slots;
  return options;
}

twite_status tw_tflite_check_options(tw_fb_table table, int wanted, uint32_t slots,
                                     twite_error *error) {
  for (size_t which = 0; which < TW_LENGTH(unions); which++) {
    const tw_fb_table options = tw_fb_child(table, unions[which].table_slot);
    if (options.slots == 0) continue;
    const int tag = tag_in(table, which);
    const uint32_t known = harmless_slots(tag) | (tag == wanted ? slots : 0);
    TW_TRY(tw_fb_check_fields(options, "options", known, error));
  }
  return TWITE_OK;
}

tw_tensor *tw_tflite_input(const tw_tflite_op *op, size_t index) {
  op->usage->inputs = tw_max(op->usage->inputs, index + 1);
  return index < op->in_count ? op->in[index] : NULL;
}

void tw_tflite_refuse_choice(const tw_tflite_op *op, const char *name, int value) {
  op->usage->unknown_choice = name;
  op->usage->unknown_value = value;
}

uint8_t tw_tflite_choice(const tw_tflite_op *op, size_t slot, const char *name, int count) {
  const uint8_t value = tw_fb_u8(op->options, slot, 0);
  if (value < count) return value;
  tw_tflite_refuse_choice(op, name, value);
  return 0;
}

twite_status tw_tflite_check_usage(const tw_tflite_op *op, tw_fb_table table) {
  const tw_tflite_usage *usage = op->usage;
  if (usage->unknown_choice)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "its %s is number %d", usage->unknown_choice,
                   usage->unknown_value);
  TW_TRY(tw_tflite_check_options(table, op->row->options, usage->options, op->error));
  for (size_t i = usage->inputs; i < op->in_count; i++)
    if (op->in[i])
      return tw_fail(op->error, TWITE_UNSUPPORTED, "it has an input %zu that Twite does not know",
                     i);
  if (op->intermediate_count && !usage->intermediates)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "it has intermediates");
  if (op->custom_options.count && op->row->code != TW_TFLITE_CUSTOM)
    return tw_fail(op->error, TWITE_UNSUPPORTED, "it is a builtin, but has custom_options");
  return TWITE_OK;
}
