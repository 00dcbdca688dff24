// Sessions. The API's session is a model here: each run that is in progress borrows a worker, which
// has a session of the core's. They all share one pool of threads.
#include "objects.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MOST_VARIANTS = 16 };

static const OrtSessionOptions default_options;

// ---- Inputs and outputs

// What the options make of a free dimension, or else what the file says.
static int64_t declared_extent(const twite_tensor_metadata *declared, size_t axis,
                               const OrtSessionOptions *options) {
  if (declared->dims[axis] >= 0) return declared->dims[axis];
  const char *fixed = ort_setting(options->named, declared->dim_names[axis]);
  for (const setting *s = options->denoted; !fixed && s && declared->dim_denotations; s = s->next)
    if (strcasecmp(s->key, declared->dim_denotations[axis]) == 0) fixed = s->value;
  return fixed ? strtoll(fixed, NULL, 10) : -1;
}

// The declared shape, with its gaps filled from what the core has worked out.
static void find_shape(port *it, const twite_tensor *tensor, const twite_tensor_metadata *declared,
                       const OrtSessionOptions *options) {
  const bool is_declared = declared && declared->rank && declared->rank <= TWITE_MAX_RANK;
  it->shape.rank = is_declared ? declared->rank : it->container ? 0 : twite_tensor_rank(tensor);
  const bool is_known = !it->container && it->shape.rank == twite_tensor_rank(tensor);
  for (size_t axis = 0; axis < it->shape.rank; axis++) {
    int64_t extent = is_declared ? declared_extent(declared, axis, options) : -1;
    if (extent < 0 && is_known && !twite_tensor_dim_is_free(tensor, axis))
      extent = twite_tensor_dims(tensor)[axis];
    it->shape.dims[axis] = extent;
    it->dim_names[axis] = is_declared && extent < 0 ? declared->dim_names[axis] : "";
  }
}

static port describe(const twite_tensor *tensor, const twite_tensor_metadata *declared,
                     const OrtSessionOptions *options) {
  port it = {.name = twite_tensor_name(tensor),
             .type = twite_tensor_type(tensor),
             .keys = declared ? declared->keys : NULL};
  it.container = twite_tensor_container(tensor, &it.type);
  if (!it.keys) find_shape(&it, tensor, declared, options);
  return it;
}

static int compare_names(const void *a, const void *b) {
  return strcmp((*(const port *const *)a)->name, (*(const port *const *)b)->name);
}

static bool make_room(ports *list, size_t count) {
  *list = (ports){.count = count,
                  .all = calloc(count + 1, sizeof(port)),
                  .by_name = calloc(count + 1, sizeof(port *))};
  return list->all && list->by_name;
}

static void make_index(ports *list) {
  for (size_t i = 0; i < list->count; i++) {
    list->all[i].index = i;
    list->by_name[i] = &list->all[i];
  }
  qsort(list->by_name, list->count, sizeof(port *), compare_names);
}

static OrtStatus *describe_ports(OrtSession *session, size_t overridable,
                                 const OrtSessionOptions *options) {
  const twite_model *model = session->plain->model;
  const size_t count = session->input_count = twite_model_input_count(model, 0);
  if (!make_room(&session->inputs, count + overridable) ||
      !make_room(&session->outputs, twite_model_output_count(model, 0)))
    return ort_no_memory();
  for (size_t i = 0; i < count; i++)
    session->inputs.all[i] =
        describe(twite_model_input(model, 0, i), twite_model_input_metadata(model, 0, i), options);
  for (size_t i = 0; i < overridable; i++)
    session->inputs.all[count + i] = describe(twite_model_overridable(model, i), NULL, options);
  for (size_t i = 0; i < session->outputs.count; i++) {
    session->outputs.all[i] = describe(twite_model_output(model, 0, i),
                                       twite_model_output_metadata(model, 0, i), options);
    session->outputs.all[i].is_output = true;
  }
  make_index(&session->inputs);
  make_index(&session->outputs);
  return NULL;
}

OrtStatus *ort_find_port(const ports *list, const char *what, const char *name, size_t *index) {
  if (!name) return REFUSE("the name of an %s is null", what);
  for (size_t low = 0, high = list->count; low < high;) {
    const size_t middle = (low + high) / 2;
    const int order = strcmp(name, list->by_name[middle]->name);
    if (order < 0)
      high = middle;
    else if (order > 0)
      low = middle + 1;
    else {
      *index = list->by_name[middle]->index;
      return NULL;
    }
  }
  return REFUSE("no %s is named \"%.200s\"", what, name);
}

// ---- Workers

static OrtStatus *open_model(OrtSession *session, const char *const *overridden, size_t count,
                             twite_model **model) {
  const twite_model_options options = {.size = sizeof options,
                                       .threads = session->threads ? session->threads
                                                                   : TWITE_DEFAULT_THREADS,
                                       .keep_metadata = !count,
                                       .overridden = overridden,
                                       .overridden_count = count};
  return ort_open_source(session->source, options, model);
}

void ort_free_worker(worker *unwanted) {
  twite_session_free(unwanted->session);
  free(unwanted);
}

static void free_variant(variant *it) {
  for (worker *next; it->idle; it->idle = next) {
    next = it->idle->next;
    ort_free_worker(it->idle);
  }
  twite_model_free(it->model);
  free(it);
}

// `given` has a value, or null, for each initialiser that can be overridden.
static OrtStatus *add_variant(OrtSession *session, const OrtValue *const *given, variant **link) {
  const size_t count = session->inputs.count - session->input_count;
  variant *made = calloc(1, sizeof *made + count);
  const char **names = calloc(count + 1, sizeof *names);
  size_t used = 0;
  for (size_t i = 0; made && names && i < count; i++) {
    made->overrides[i] = given[i];
    if (given[i]) names[used++] = session->inputs.all[session->input_count + i].name;
  }
  OrtStatus *status =
      made && names ? open_model(session, names, used, &made->model) : ort_no_memory();
  free(names);
  if (!status)
    *link = made;
  else if (made)
    free_variant(made);
  return status;
}

static OrtStatus *find_variant(OrtSession *session, const OrtValue *const *given, variant **found) {
  const size_t count = session->inputs.count - session->input_count;
  variant **link = &session->plain;
  size_t tried = 0;
  for (; *link; link = &(*link)->next, tried++) {
    size_t same = 0;
    while (same < count && (*link)->overrides[same] == (given[same] != NULL)) same++;
    if (same == count) break;
  }
  if (!*link && tried == MOST_VARIANTS)
    return ort_fail(ORT_FAIL, "a session's runs may override up to %d sets of initialisers",
                    MOST_VARIANTS - 1);
  if (!*link) ORT_TRY(add_variant(session, given, link));
  *found = *link;
  return NULL;
}

static OrtStatus *new_worker(const OrtSession *session, const variant *home, worker **made) {
  const twite_session_options options = {
      .size = sizeof options, .pool = session->pool, .trims_itself = true};
  worker *it = calloc(1, sizeof *it + session->outputs.count);
  if (!it) return ort_no_memory();
  twite_error error;
  const twite_status status = twite_session_create(home->model, &options, &it->session, &error);
  if (status)
    free(it);
  else
    *made = it;
  return ort_status(status, &error);
}

OrtStatus *ort_borrow_worker(OrtSession *session, const OrtValue *const *inputs, variant **home,
                             worker **borrowed) {
  os_lock_take(&session->lock);
  OrtStatus *status = find_variant(session, inputs + session->input_count, home);
  *borrowed = status ? NULL : (*home)->idle;
  if (*borrowed) (*home)->idle = (*borrowed)->next;
  os_lock_give(&session->lock);
  return status || *borrowed ? status : new_worker(session, *home, borrowed);
}

void ort_return_worker(OrtSession *session, variant *home, worker *borrowed) {
  os_lock_take(&session->lock);
  borrowed->next = home->idle;
  home->idle = borrowed;
  os_lock_give(&session->lock);
}

// ---- Opening and closing

static OrtStatus *start_threads(OrtSession *session, const OrtEnv *env,
                                const OrtSessionOptions *options) {
  const char *may_spin = ort_setting(options->entries, "session.intra_op.allow_spinning");
  OrtThreadingOptions threading = {.threads = options->threads,
                                   .never_spins = may_spin && strcmp(may_spin, "0") == 0};
  if (env && options->has_global_threads) threading = env->threading;
  session->threads = threading.threads;
  const twite_pool_options pool = {.size = sizeof pool,
                                   .threads = threading.threads,
                                   .spin_microseconds = threading.never_spins ? -1 : 0};
  twite_error error;
  return ort_status(twite_pool_create(&pool, &session->pool, &error), &error);
}

static OrtStatus *start(OrtSession *session, const OrtEnv *env, const OrtSessionOptions *options) {
  ORT_TRY(start_threads(session, env, options));
  twite_model *model = NULL;
  OrtStatus *status = open_model(session, NULL, 0, &model);
  size_t overridable = 0;
  while (!status && twite_model_overridable(model, overridable)) overridable++;
  session->plain = status ? NULL : calloc(1, sizeof *session->plain + overridable);
  if (!session->plain) {
    twite_model_free(model);
    return status ? status : ort_no_memory();
  }
  session->plain->model = model;
  if (!overridable) ort_finish_source(session->source);
  ORT_TRY(describe_ports(session, overridable, options));
  return new_worker(session, session->plain, &session->plain->idle);
}

// Takes over the source, which `status` says whether there is.
static OrtStatus *create(const OrtEnv *env, OrtStatus *status, source *from,
                         const OrtSessionOptions *options, OrtSession **result) {
  *result = NULL;
  OrtSession *session = status ? NULL : malloc(sizeof *session);
  if (!session) {
    ort_free_source(from);
    return status ? status : ort_no_memory();
  }
  *session = (OrtSession){.owners = 1, .source = from, .lock = OS_NEW_LOCK};
  status = start(session, env, options ? options : &default_options);
  if (status)
    ort_ReleaseSession(session);
  else
    *result = session;
  return status;
}

OrtStatus *ort_CreateSession(const OrtEnv *env, const ORTCHAR_T *path,
                             const OrtSessionOptions *options, OrtSession **session) {
  source *from = NULL;
  OrtStatus *status = ort_source_of_path(path, &from);
  return create(env, status, from, options, session);
}

OrtStatus *ort_CreateSessionFromArray(const OrtEnv *env, const void *bytes, size_t size,
                                      const OrtSessionOptions *options, OrtSession **session) {
  const char *folder = ort_setting(options ? options->entries : NULL,
                                   "session.model_external_initializers_file_folder_path");
  source *from = NULL;
  OrtStatus *status = ort_source_of_bytes(bytes, size, folder, &from);
  return create(env, status, from, options, session);
}

OrtStatus *ort_CreateSessionWithPrepackedWeightsContainer(const OrtEnv *env, const ORTCHAR_T *path,
                                                          const OrtSessionOptions *options,
                                                          OrtPrepackedWeightsContainer *container,
                                                          OrtSession **session) {
  (void)container;
  return ort_CreateSession(env, path, options, session);
}

OrtStatus *ort_CreateSessionFromArrayWithPrepackedWeightsContainer(
    const OrtEnv *env, const void *bytes, size_t size, const OrtSessionOptions *options,
    OrtPrepackedWeightsContainer *container, OrtSession **session) {
  (void)container;
  return ort_CreateSessionFromArray(env, bytes, size, options, session);
}

void ort_ReleaseSession(OrtSession *session) {
  if (!session || --session->owners) return;
  for (variant *next; session->plain; session->plain = next) {
    next = session->plain->next;
    free_variant(session->plain);
  }
  twite_pool_free(session->pool);
  ort_free_source(session->source);
  free(session->inputs.all);
  free(session->inputs.by_name);
  free(session->outputs.all);
  free(session->outputs.by_name);
  free(session);
}
