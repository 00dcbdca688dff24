// Adding to Twite: operators of the program's own, and delegates. docs/extending.md has examples.
#ifndef TWITE_EXTEND_H
#define TWITE_EXTEND_H

#include <twite/twite.h>

#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

// ---- Operators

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

// ---- Graphs, as delegates see them
//
// These are plain data, so a plug-in calls nothing in Twite and links no part of it. They grow only
// at their ends. They hold for the call that they are passed to, but names and the data and scales
// of constants hold until the model is freed.

typedef enum twite_value_kind {
  TWITE_COMPUTED = 0,    // Known in the run. It has no `data`.
  TWITE_FROM_SHAPES = 1, // It has `data` in `compile` and `resize`, which holds for those shapes.
  TWITE_CONSTANT = 2,
} twite_value_kind;

typedef enum twite_value_flag {
  // It may hold subnormals, as after an exponential, and goes on to a logarithm or becomes a
  // divisor. A device that takes subnormals for zero should refuse the operations that read or
  // write it.
  TWITE_NEEDS_SUBNORMALS = 1,
} twite_value_flag;

// A dense, row-major tensor. In `supports`, only a constant's shape is a fact: any other is what
// the file records. In `compile` and `resize` all are real and checked, and no computed one is
// empty.
typedef struct twite_value {
  size_t id; // Its place among the partition's values, the same in every call but `supports`.
  const char *name; // From the model: any bytes, and not always unique.
  twite_value_kind kind;
  twite_type type;
  const char *type_name;
  size_t rank, elements, bytes;
  int64_t dims[TWITE_MAX_RANK];
  uint32_t free_dims; // A bit for each axis that the file leaves open.
  const void *data;   // Aligned for its type.
  // As in twite_tensor_quantization. If `scale_block` is not 0, each run of that many elements has
  // a scale, in row-major order.
  size_t scale_count, scale_axis, scale_block;
  const float *scales;
  const int32_t *zero_points;
  bool free_rank; // The file does not give its rank, so even that is a guess in `supports`.
  size_t flags;   // Of twite_value_flag.
} twite_value;

// A word, or up to TWITE_MAX_RANK numbers. One whose numbers are all 0 may be left out.
typedef struct twite_attribute {
  const char *name;
  const char *word; // Null for numbers.
  size_t count;
  double numbers[TWITE_MAX_RANK];
} twite_attribute;

// A node. docs/operations.md lists the operators with their operands and attributes.
typedef struct twite_operation {
  const char *op;
  size_t input_count, output_count, attribute_count;
  const twite_value *const *inputs; // Null for one that is omitted.
  const twite_value *const *outputs;
  const twite_attribute *const *attributes;
  float low, high; // The output is clamped to these real values, which are infinite for no clamp.
} twite_operation;

// Operations in running order. Its inputs and outputs are all TWITE_COMPUTED, and distinct.
typedef struct twite_partition {
  size_t operation_count, value_count, input_count, output_count;
  const twite_operation *const *operations;
  const twite_value *const *values, *const *inputs, *const *outputs;
} twite_partition;

// Null for an omitted input, or an index out of range.
static inline const twite_value *twite_operand(const twite_operation *operation, size_t index) {
  return index < operation->input_count ? operation->inputs[index] : NULL;
}

static inline const twite_attribute *twite_find_attribute(const twite_operation *operation,
                                                          const char *name) {
  for (size_t i = 0; i < operation->attribute_count; i++)
    if (strcmp(operation->attributes[i]->name, name) == 0) return operation->attributes[i];
  return NULL;
}

// 0 if the attribute is left out, or has no such number.
static inline double twite_number(const twite_operation *operation, const char *name,
                                  size_t index) {
  const twite_attribute *attribute = twite_find_attribute(operation, name);
  return attribute && index < attribute->count ? attribute->numbers[index] : 0;
}

static inline bool twite_word_is(const twite_operation *operation, const char *name,
                                 const char *word) {
  const twite_attribute *attribute = twite_find_attribute(operation, name);
  return attribute && attribute->word && strcmp(attribute->word, word) == 0;
}

// Whether `word` is in `list`, whose words are parted by single spaces.
static inline bool twite_listed(const char *list, const char *word) {
  const size_t length = strlen(word);
  for (const char *at = list; length && (at = strstr(at, word)); at++)
    if ((at == list || at[-1] == ' ') && (at[length] == ' ' || !at[length])) return true;
  return false;
}

// The first attribute that is not in the list `known`, or null. A delegate must refuse such a node.
static inline const char *twite_unknown_attribute(const twite_operation *operation,
                                                  const char *known) {
  for (size_t i = 0; i < operation->attribute_count; i++)
    if (!twite_listed(known, operation->attributes[i]->name)) return operation->attributes[i]->name;
  return NULL;
}

// Element `index` of an int32 or int64 value that has data: an axis, an extent, a padding.
static inline int64_t twite_index_at(const twite_value *value, size_t index) {
  return value->type == TWITE_I32 ? ((const int32_t *)value->data)[index]
                                  : ((const int64_t *)value->data)[index];
}

// Shows a whole graph of a model opened with `keep_graph`, as a converter needs. Shapes are as in
// `supports`, and no value is TWITE_FROM_SHAPES. An output may be any value, and may repeat. An
// operator that docs/operations.md does not list has no attributes, and is named "?" and then the
// file's name for it. With `describe_only` too, the model must be supported. It is shown as it was
// read, and its constants have no `data`.
TWITE_API twite_status twite_model_graph(const twite_model *model, size_t signature,
                                         twite_status (*visit)(void *context,
                                                               const twite_partition *graph,
                                                               twite_error *error),
                                         void *context, twite_error *error);

// ---- Delegates

#define TWITE_DELEGATE_VERSION 1

typedef enum twite_log_level { TWITE_LOG_WARNING = 1, TWITE_LOG_NOTE = 2 } twite_log_level;
// May be called from any thread.
typedef void twite_log(void *context, twite_log_level level, const char *message);

// What a delegate is opened with. It holds until `close`.
typedef struct twite_setup {
  const char *const *options; // Each is "key=value", with a key that the delegate lists.
  size_t option_count;
  twite_log *log; // Never null.
  void *log_context;
} twite_setup;

// The last value given for `key`, or `otherwise`.
static inline const char *twite_option(const twite_setup *setup, const char *key,
                                       const char *otherwise) {
  const size_t length = strlen(key);
  for (size_t i = setup->option_count; i-- > 0;)
    if (strncmp(setup->options[i], key, length) == 0 && setup->options[i][length] == '=')
      return setup->options[i] + length + 1;
  return otherwise;
}

typedef struct twite_device {
  char name[256];
  char kind[16]; // "gpu", "npu", "cpu" or "other".
  // The versions of all that compiled bytes depend on: the driver, the library, the delegate.
  char driver[240];
} twite_device;

typedef struct twite_cache {
  const void *bytes; // What `store` was given for this very partition before, or null.
  size_t size;
  // Null if nothing is kept. It copies the bytes, and a failure is only logged.
  void (*store)(const struct twite_cache *cache, const void *bytes, size_t size);
} twite_cache;

// Runs parts of models on another device. A callback that fails writes its cause to
// `error->message`, which is never null, and leaves nothing to be freed. Twite makes one call at a
// time for each model, except that instances may `run` beside any call on another.
typedef struct twite_delegate {
  size_t size;      // sizeof(twite_delegate)
  uint32_t version; // TWITE_DELEGATE_VERSION
  const char *name;
  const char *options; // The keys that it takes, parted by spaces; null for none.
  bool fixed_shapes;   // A program serves only the shapes that it was compiled for.
  bool one_at_a_time;  // `run` too must not be called beside any other call for the model.

  // Calls `found` for each device that `open` could use.
  twite_status (*devices)(const twite_setup *setup,
                          void (*found)(void *context, const twite_device *device), void *context,
                          twite_error *error);
  // Once for each model: chooses a device, and describes it.
  twite_status (*open)(const twite_setup *setup, void **context, twite_device *device,
                       twite_error *error);
  void (*close)(void *context); // Optional.
  // As the model opens. To refuse, it writes the reason to `why->message`.
  bool (*supports)(void *context, const twite_operation *operation, twite_error *why);

  // When a session first needs the partition, or with `fixed_shapes` needs it for new shapes.
  // Sessions share the program. If it fails with cached bytes, it is called again without them.
  twite_status (*compile)(void *context, const twite_partition *partition, const twite_cache *cache,
                          void **program, twite_error *error);
  void (*release)(void *program); // Optional. After its last instance has been destroyed.

  // One session's use of a program. Optional: without it the instance is the program.
  twite_status (*create)(void *program, void **instance, twite_error *error);
  void (*destroy)(void *instance); // Optional.
  // After `create`, and without `fixed_shapes` whenever shapes change. Optional.
  twite_status (*resize)(void *instance, const twite_partition *partition, twite_error *error);
  // The data of the partition's inputs and outputs, in its order. No output overlaps another or an
  // input. The addresses may change from run to run.
  twite_status (*run)(void *instance, const void *const *inputs, void *const *outputs,
                      twite_error *error);
} twite_delegate;

// The one function that a plug-in, twite-NAME.so, defines. twite/plugin.h finds plug-ins.
#ifdef _WIN32
__declspec(dllexport)
#endif
    TWITE_API const twite_delegate *twite_delegate_entry(void);

// ---- Using a delegate

// For twite_model_options. Start from {.size = sizeof delegation}. It is copied, but the delegate
// and the log's context must outlive the model.
typedef struct twite_delegation {
  size_t size;
  const twite_delegate *delegate;
  const char *const *options; // Each is "key=value".
  size_t option_count;
  const char *cache_folder; // Where compiled programs are kept; null for nowhere.
  bool allow_fallback;      // When the delegate fails, warn and use the CPU.
  bool all_partitions;      // Keep even those whose copies cost more than their work.
  twite_log *log;           // Optional.
  void *log_context;
} twite_delegation;

// Lists a delegate's devices. Of `delegation` it reads the delegate, the options and the log.
TWITE_API twite_status twite_list_devices(const twite_delegation *delegation,
                                          void (*found)(void *context, const twite_device *device),
                                          void *context, twite_error *error);
// Null without a delegate, or if it fell back as the model opened.
TWITE_API const twite_device *twite_model_device(const twite_model *model);

// Where one node runs. Set `size` to sizeof before the call.
typedef struct twite_placement {
  size_t size;
  const char *op, *name;
  size_t partition;   // Counted from 1; 0 is the CPU.
  const char *reason; // Why it is on the CPU; null in a partition. It holds until the next resize.
  bool from_cache;    // Its partition's program was.
} twite_placement;

// Goes through the nodes that take part in a run, as the last prepare or run left them. Returns
// false past the last, and at once if the model has no delegation.
TWITE_API bool twite_session_placement(const twite_session *session, size_t index,
                                       twite_placement *placement);

#ifdef __cplusplus
}
#endif
#endif
