#include "items.h"

#include <stdlib.h>
#include <string.h>

#include "failure.h"

bool items_give(runner *model, size_t index, const array *values, twite_error *error) {
  const size_t listed =
      twite_tensor_container(runner_input(model, index), NULL) & TWITE_IS_SEQUENCE && values->rank;
  const size_t count = listed ? (size_t)values->dims[0] : 1,
               bytes = count ? array_bytes(values) / count : 0;
  twite_item *items = must_allocate(count + 1, sizeof *items);
  for (size_t i = 0; i < count; i++)
    items[i] =
        (twite_item){values->dims + listed, values->rank - listed, values->data + i * bytes, bytes};
  size_t own_index;
  twite_session *session = runner_input_session(model, index, &own_index);
  const bool is_set = !twite_session_set_items(session, own_index, items, count, error);
  free(items);
  return is_set;
}

static const char *stack(const twite_item *items, size_t count, size_t listed, array *values) {
  const twite_item first = count ? items[0] : (twite_item){0};
  for (size_t i = 1; i < count; i++)
    if (items[i].rank != first.rank ||
        memcmp(items[i].dims, first.dims, first.rank * sizeof *first.dims) != 0)
      return "its items differ in shape";
  if (first.rank + listed > TWITE_MAX_RANK) return "its items have too many axes";
  values->rank = first.rank + listed;
  values->dims[0] = (int64_t)count;
  for (size_t axis = 0; axis < first.rank; axis++) values->dims[listed + axis] = first.dims[axis];
  values->count = count * first.bytes / element_of(values->type).size;
  values->data = must_allocate(count * first.bytes + 1, 1);
  for (size_t i = 0; i < count; i++)
    memcpy(values->data + i * first.bytes, items[i].data, first.bytes);
  return NULL;
}

const char *items_stack(const twite_tensor *tensor, array *values) {
  twite_type type;
  const unsigned kind = twite_tensor_container(tensor, &type);
  *values = kind ? (array){array_type(type)} : array_of(tensor);
  if (!kind) return NULL;
  const int64_t count = twite_tensor_items(tensor, NULL, 0);
  if (count < 0) return "it is absent";
  twite_item *items = must_allocate((size_t)count + 1, sizeof *items);
  twite_tensor_items(tensor, items, (size_t)count);
  const char *reason = stack(items, (size_t)count, kind & TWITE_IS_SEQUENCE || count != 1, values);
  free(items);
  return reason;
}

bool items_refuse_outputs(const runner *model) {
  const twite_tensor *output;
  for (size_t i = 0; (output = runner_end(model, true, i)); i++)
    if (twite_tensor_container(output, NULL))
      return fail("output \"%s\" is a sequence or is optional, which only a plain `twite run` or "
                  "its --out-dir can show",
                  twite_tensor_name(output));
  return true;
}
