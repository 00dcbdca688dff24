// Adding to Twite: operators of the program's own. docs/extending.md has an example.
#ifndef TWITE_EXTEND_H
#define TWITE_EXTEND_H

#include <twite/twite.h>

#ifdef __cplusplus
extern "C" {
#endif

// One node in one session. It holds only for the call that it is passed to.
typedef struct twite_node twite_node;

TWITE_API size_t twite_node_input_count(const twite_node *node);
TWITE_API size_t twite_node_output_count(const twite_node *node);
// Null for an omitted input, or an index out of range.
TWITE_API const twite_tensor *twite_node_input(const twite_node *node, size_t index);
TWITE_API const twite_tensor *twite_node_output(const twite_node *node, size_t index);
// The bytes that the file holds for this node, at any alignment: in TFLite its custom options, and
// in ONNX its NodeProto.
TWITE_API const void *twite_node_options(const twite_node *node, size_t *size);
// For `shape`.
TWITE_API twite_status twite_node_set_output_dims(twite_node *node, size_t index,
                                                  const int64_t *dims, size_t rank,
                                                  twite_error *error);
// For `run`.
TWITE_API void *twite_node_output_data(twite_node *node, size_t index);

// Runs the file's custom nodes of this name ("domain.name" in ONNX), in place of Twite's own if it
// has one. It must outlive the model. Sessions may call it from several threads at once. A callback
// that fails writes its cause to `error->message`; Twite adds the node.
typedef struct twite_operator {
  size_t size; // sizeof(twite_operator)
  const char *name;
  void *context;
  // Whenever an input's shape may have changed: checks the types and shapes, which come from an
  // untrusted file, and sets every output's dimensions. Output types are the file's.
  twite_status (*shape)(void *context, twite_node *node, twite_error *error);
  twite_status (*run)(void *context, twite_node *node, twite_error *error);
  // Lets `shape` read the inputs' data. It is then called before every `run`.
  bool shape_reads_data;
} twite_operator;

#ifdef __cplusplus
}
#endif
#endif
