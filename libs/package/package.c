// Reads a manifest, opens its models and checks how they are connected.
#include "package.h"

#include "../common/failure.h"

#include <cjson/cJSON.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_MANIFEST_BYTES = 1 << 18 };

#define BAD_MANIFEST(...) FAIL(TWITE_INVALID, TW_MANIFEST ": " __VA_ARGS__)

static const cJSON *field(const cJSON *object, const char *key) {
  return cJSON_GetObjectItemCaseSensitive(object, key);
}

static twite_status read_manifest(twite_package *package, tw_store *store, twite_error *error) {
  tw_content text = {0};
  const twite_status status = tw_store_read(store, TW_MANIFEST, MAX_MANIFEST_BYTES, &text, error);
  // cJSON skips a byte-order mark.
  if (!status) package->manifest = cJSON_ParseWithLength(text.bytes, text.size);
  tw_content_free(&text, &store->allocator);
  TRY(status);
  if (!cJSON_IsObject(package->manifest)) return BAD_MANIFEST("it is not a JSON object");
  static const char *const lists[] = {"models", "pkg-inputs", "pkg-outputs", "model-connect"};
  for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
    const cJSON *list = field(package->manifest, lists[i]);
    if (list && !cJSON_IsArray(list)) return BAD_MANIFEST("\"%s\" must be a list", lists[i]);
    if (i > 0 && cJSON_GetArraySize(list)) package->has_ports = true;
  }
  const char *major = cJSON_GetStringValue(field(package->manifest, "major-version"));
  if (major && strtol(major, NULL, 10) > 1)
    return FAIL(TWITE_UNSUPPORTED, "this is nnpackage version %.20s, and Twite reads 1", major);
  return TWITE_OK;
}

static twite_status open_models(twite_package *package, tw_store *store,
                                const twite_model_options *options, twite_error *error) {
  const cJSON *names = field(package->manifest, "models");
  const int listed = cJSON_GetArraySize(names);
  if (listed == 0) return BAD_MANIFEST("it lists no \"models\"");
  if (listed > TW_MAX_MODELS)
    return FAIL(TWITE_LIMIT, "%d models are over the limit, %d", listed, TW_MAX_MODELS);
  for (int i = 0; i < (package->has_ports ? listed : 1); i++) {
    tw_member *member = &package->members[package->count++];
    member->name = cJSON_GetStringValue(cJSON_GetArrayItem(names, i));
    if (!member->name) return BAD_MANIFEST("\"models\" must hold strings");
    const char *type =
        cJSON_GetStringValue(cJSON_GetArrayItem(field(package->manifest, "model-types"), i));
    if (type && strcmp(type, "tflite") != 0 && strcmp(type, "circle") != 0)
      return FAIL(TWITE_UNSUPPORTED, "\"%.200s\" is of type \"%.50s\", not tflite or circle",
                  member->name, type);
    TRY(tw_store_open_model(store, member->name, options, &member->model, &member->unpacked,
                            error));
  }
  return TWITE_OK;
}

static const twite_tensor *tensor_at(const twite_package *package, twite_port port, bool output) {
  const twite_model *model = twite_package_model(package, port.model);
  return model ? (output ? twite_model_output : twite_model_input)(model, 0, port.index) : NULL;
}

static twite_status append(tw_ports *ports, twite_port port, twite_error *error) {
  twite_port *items = reallocarray(ports->items, ports->count + 1, sizeof *items);
  if (!items) return NO_MEMORY();
  ports->items = items;
  items[ports->count++] = port;
  return TWITE_OK;
}

// Appends a "model:subgraph:position".
static twite_status read_port(const twite_package *package, const cJSON *item, bool output,
                              tw_ports *ports, twite_error *error) {
  const char *text = cJSON_IsString(item) ? item->valuestring : "", *next = text;
  unsigned long numbers[3];
  for (int i = 0; i < 3; i++) {
    char *end;
    numbers[i] = strtoul(next, &end, 10);
    if (*next < '0' || *next > '9' || *end != (i < 2 ? ':' : '\0'))
      return BAD_MANIFEST("\"%.50s\" is not model:subgraph:position", text);
    next = end + 1;
  }
  if (numbers[1])
    return FAIL(TWITE_UNSUPPORTED, "\"%.50s\": only a first subgraph can be connected", text);
  const twite_port port = {numbers[0], numbers[2]};
  if (tensor_at(package, port, output)) return append(ports, port, error);
  return BAD_MANIFEST("there is no %s \"%.50s\"", output ? "output" : "input", text);
}

static twite_status read_ends(twite_package *package, bool output, twite_error *error) {
  tw_ports *ports = output ? &package->outputs : &package->inputs;
  const cJSON *item, *list = field(package->manifest, output ? "pkg-outputs" : "pkg-inputs");
  cJSON_ArrayForEach(item, list) { TRY(read_port(package, item, output, ports, error)); }
  if (ports->count) return TWITE_OK;
  if (output && package->count > 1) return BAD_MANIFEST("connected models need \"pkg-outputs\"");
  for (twite_port port = {0}; package->count == 1 && tensor_at(package, port, output); port.index++)
    TRY(append(ports, port, error));
  return TWITE_OK;
}

static twite_status read_connections(twite_package *package, twite_error *error) {
  const cJSON *link, *target, *links = field(package->manifest, "model-connect");
  cJSON_ArrayForEach(link, links) {
    const cJSON *targets = field(link, "to");
    if (!cJSON_IsArray(targets)) return BAD_MANIFEST("a connection needs a list \"to\"");
    cJSON_ArrayForEach(target, targets) {
      TRY(read_port(package, field(link, "from"), true, &package->sources, error));
      TRY(read_port(package, target, false, &package->targets, error));
      const size_t last = package->sources.count - 1;
      const twite_type from =
          twite_tensor_type(tensor_at(package, package->sources.items[last], true));
      const twite_type to =
          twite_tensor_type(tensor_at(package, package->targets.items[last], false));
      if (from == TWITE_STRING)
        return FAIL(TWITE_UNSUPPORTED,
                    "input \"%.50s\" is connected to strings, which cannot pass "
                    "from one model to another",
                    target->valuestring);
      if (from != to)
        return FAIL(TWITE_UNSUPPORTED, "input \"%.50s\" is %s, and is connected to %s",
                    target->valuestring, twite_type_name(to), twite_type_name(from));
    }
  }
  return TWITE_OK;
}

static size_t count_of(const tw_ports *ports, twite_port port) {
  size_t count = 0;
  for (size_t i = 0; i < ports->count; i++)
    count += ports->items[i].model == port.model && ports->items[i].index == port.index;
  return count;
}

static twite_status check_fed_once(const twite_package *package, twite_error *error) {
  for (twite_port port = {0}; port.model < package->count; port.model++) {
    for (port.index = 0; tensor_at(package, port, false); port.index++) {
      const size_t feeds = count_of(&package->inputs, port) + count_of(&package->targets, port);
      if (feeds != 1)
        return BAD_MANIFEST("input \"%zu:0:%zu\" is fed %zu times, not once", port.model,
                            port.index, feeds);
    }
  }
  return TWITE_OK;
}

static twite_status find_order(twite_package *package, twite_error *error) {
  size_t waiting[TW_MAX_MODELS] = {0}, placed = 0;
  for (size_t i = 0; i < package->targets.count; i++) waiting[package->targets.items[i].model]++;
  for (size_t model = 0; model < package->count; model++)
    if (!waiting[model]) package->order[placed++] = model;
  for (size_t done = 0; done < placed; done++) {
    for (size_t i = 0; i < package->targets.count; i++) {
      const size_t target = package->targets.items[i].model;
      if (package->sources.items[i].model == package->order[done] && --waiting[target] == 0)
        package->order[placed++] = target;
    }
  }
  return placed == package->count ? TWITE_OK : BAD_MANIFEST("its connections form a cycle");
}

static twite_status load(twite_package *package, tw_store *store, const char *path,
                         const twite_model_options *options, twite_error *error) {
  TRY(tw_store_open(store, path, error));
  package->is_folder = !store->zip;
  TRY(read_manifest(package, store, error));
  TRY(open_models(package, store, options, error));
  TRY(read_ends(package, false, error));
  TRY(read_ends(package, true, error));
  TRY(read_connections(package, error));
  TRY(check_fed_once(package, error));
  return find_order(package, error);
}

twite_status tw_package_options(const void *given, void *ours, size_t our_size,
                                twite_error *error) {
  const size_t size = given ? *(const size_t *)given : our_size;
  if (size < sizeof size)
    return FAIL(TWITE_INVALID, "set the options' `size` to sizeof the struct");
  if (given) memcpy(ours, given, size < our_size ? size : our_size);
  memcpy(ours, &our_size, sizeof our_size);
  return TWITE_OK;
}

twite_status twite_package_open(const char *path, const twite_model_options *given,
                                twite_package **out, twite_error *error) {
  *out = NULL;
  twite_model_options options = {0};
  TRY(tw_package_options(given, &options, sizeof options, error));
  twite_package *package = calloc(1, sizeof *package);
  if (!package) return NO_MEMORY();
  package->allocator = tw_budget_open(&package->budget, &options);
  // With no limit to share, the models keep the core's own allocator, which uses huge pages.
  if (options.memory_limit) options.allocator = &package->allocator;
  tw_store store = {.allocator = package->allocator};
  const twite_status status =
      tw_budget_explain(&package->budget, load(package, &store, path, &options, error), error);
  tw_store_close(&store);
  if (status)
    twite_package_free(package);
  else
    *out = package;
  return status;
}

void twite_package_free(twite_package *package) {
  if (!package) return;
  for (size_t i = 0; i < package->count; i++) {
    twite_model_free(package->members[i].model);
    tw_content_free(&package->members[i].unpacked, &package->allocator);
  }
  free(package->inputs.items);
  free(package->outputs.items);
  free(package->sources.items);
  free(package->targets.items);
  cJSON_Delete(package->manifest);
  free(package);
}

const twite_model *twite_package_model(const twite_package *package, size_t index) {
  return index < package->count ? package->members[index].model : NULL;
}

const twite_port *twite_package_input(const twite_package *package, size_t index) {
  return index < package->inputs.count ? &package->inputs.items[index] : NULL;
}

const twite_port *twite_package_output(const twite_package *package, size_t index) {
  return index < package->outputs.count ? &package->outputs.items[index] : NULL;
}

const char *twite_package_file(const twite_package *package, size_t index) {
  if (!package->is_folder || index > TW_MAX_MODELS) return NULL;
  if (index == 0) return TW_MANIFEST;
  return cJSON_GetStringValue(
      cJSON_GetArrayItem(field(package->manifest, "models"), (int)index - 1));
}

bool twite_package_has_ports(const twite_package *package) { return package->has_ports; }
