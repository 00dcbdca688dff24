// The partitioner, the fallback and the cache, against a mock delegate.
#include "ops/spatial/conv.h"
#include "support/mock.h"

#include "ops/elementwise/binary.h"
#include "ops/elementwise/unary.h"
#include "ops/move/generate.h"
#include "ops/move/reshape.h"

#include "host.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// A delegated model beside the same one on the reference kernels.
typedef struct pair {
  twite_model *model, *plain;
  twite_session *session, *reference;
} pair;

static pair open_pair(mock *m, recipe *make, uint64_t seed) {
  pair p = {.plain = build_model(make, seed, NULL)};
  assert_ok(mock_open(m, make, seed, &p.model, &error));
  assert_ok(twite_session_create(p.model,
                                 &(twite_session_options){sizeof(twite_session_options), 1, true},
                                 &p.session, &error));
  assert_ok(twite_session_create(
      p.plain, &(twite_session_options){sizeof(twite_session_options), 1}, &p.reference, &error));
  return p;
}

static void close_pair(const mock *m, const pair *p) {
  twite_session_free(p->session);
  twite_session_free(p->reference);
  twite_model_free(p->model);
  twite_model_free(p->plain);
  assert_int_equal(m->live, 0);
}

static twite_placement placement_at(const pair *p, size_t index) {
  twite_placement node = {sizeof node};
  assert_true(twite_session_placement(p->session, index, &node));
  return node;
}

static size_t count_partitions(const mock *m, const pair *p) {
  size_t count = 0;
  twite_placement node = {sizeof node};
  for (size_t i = 0, last = 0; twite_session_placement(p->session, i, &node); i++) {
    assert_true(!node.partition == (node.reason && *node.reason));
    assert_false(node.partition && m->refused >> atoi(node.name) & 1);
    count += node.partition && node.partition != last;
    last = node.partition;
  }
  return count;
}

static void random_graphs_give_the_cpus_answer(void **state) {
  (void)state;
  size_t partitions = 0;
  for (uint64_t seed = 0; seed < 600; seed++) {
    builder dice = {.random = ~seed};
    mock m;
    mock_init(&m);
    for (int64_t bit = 0, rarity = between(&dice, 2, 12); bit < 64; bit++)
      m.refused |= (uint64_t)one_in(&dice, rarity) << bit;
    m.table.fixed_shapes = one_in(&dice, 2);
    m.table.one_at_a_time = one_in(&dice, 2);
    m.delegation.allow_fallback = one_in(&dice, 2);
    m.delegation.all_partitions = !one_in(&dice, 10);
    const pair p = open_pair(&m, make_tangle, seed);
    assert_same_run(p.session, p.reference, 3);
    partitions += count_partitions(&m, &p);
    assert_int_equal(steps_on(p.session, "mock"), count_partitions(&m, &p));
    for (size_t round = 0; round < 6; round++) {
      if (m.delegation.allow_fallback)
        m.fails = ONE_OF(&dice, mock_call, NOWHERE, NOWHERE, COMPILE, CREATE, RESIZE, RUN);
      const bool feeds_back = one_in(&dice, 2);
      if (feeds_back) assert_ok(twite_session_feed_back(p.session, 0, 0, &error));
      if (feeds_back) assert_ok(twite_session_feed_back(p.reference, 0, 0, &error));
      assert_same_run(p.session, p.reference, feeds_back ? -1 : between(&dice, 1, 9));
    }
    close_pair(&m, &p);
  }
  assert_true(partitions > 1000);
}

static tw_tensor *add_like(builder *b, const tw_op *op, tw_tensor *x) {
  return add_node(b, (tw_node){op, TW_IN(x), TW_OUT(add_numbered(b))});
}

// In the file's order, each of four branches goes delegate, CPU, delegate.
static void make_branches(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(3, 4));
  for (size_t i = 0; i < 4; i++)
    add_output(b, add_like(b, &tw_op_tanh, add_like(b, &tw_op_sin, add_like(b, &tw_op_tanh, x))));
}

// Its reshape takes the shape of a tensor inside the partition.
static void make_chain(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(3, 4)), *shape = add_value(b, TWITE_I64, 0);
  x = add_node(b, (tw_node){&tw_op_mul, TW_IN(x, add_random(b, TWITE_F32, SHAPE(4), 1)),
                            TW_OUT(add_numbered(b))});
  add_node(b, (tw_node){&tw_op_shape, TW_IN(x), TW_OUT(shape)});
  tw_tensor *y = add_numbered(b);
  y->shape = x->shape;
  assert_ok(
      tw_graph_add_node(b->graph, &(tw_node){&tw_op_reshape, TW_IN(x, shape), TW_OUT(y)}, &error));
  add_output(b, add_like(b, &tw_op_tanh, y));
}

static void make_long_chain(builder *b) {
  tw_tensor *x = add_input(b, TWITE_F32, SHAPE(3, 4));
  for (size_t i = 0; i < 40; i++) x = add_like(b, &tw_op_tanh, x);
  add_output(b, x);
}

static size_t partitions_of(recipe *make, bool all_partitions, mock *m) {
  mock_init(m);
  m->delegation.all_partitions = all_partitions;
  const pair p = open_pair(m, make, 0);
  assert_same_run(p.session, p.reference, 3);
  const size_t count = count_partitions(m, &p);
  close_pair(m, &p);
  return count;
}

static void partitions_follow_dependency_and_cost(void **state) {
  (void)state;
  mock m;
  assert_int_equal(partitions_of(make_branches, true, &m), 2);
  assert_int_equal(partitions_of(make_chain, true, &m), 1);
  assert_int_equal(partitions_of(make_long_chain, false, &m), 1);
  assert_int_equal(m.warnings, 0);
  assert_int_equal(partitions_of(make_chain, false, &m), 0);
  assert_non_null(strstr(m.warning, "takes no node"));
  assert_non_null(strstr(m.warning, "cost more than the work"));
}

static void a_failure_is_an_error_or_a_fallback(void **state) {
  (void)state;
  static const mock_call calls[] = {OPEN, COMPILE, CREATE, RESIZE, RUN};
  for (size_t i = 0; i < TW_LENGTH(calls); i++) {
    mock m;
    mock_init(&m);
    m.fails = calls[i];
    twite_error failure;
    twite_model *model = NULL;
    twite_session *session = NULL;
    assert_true(mock_open(&m, make_chain, 0, &model, &failure) ||
                twite_session_create(model, NULL, &session, &failure) ||
                twite_session_run(session, &failure));
    assert_int_equal(failure.status, TWITE_SYSTEM);
    assert_string_equal(failure.message,
                        m.fails == OPEN ? "delegate mock cannot start: the mock broke"
                        : m.fails == RUN
                            ? "delegate mock cannot run partition 1: the mock broke"
                            : "delegate mock cannot compile partition 1: the mock broke");
    twite_session_free(session);
    twite_model_free(model);
    assert_int_equal(m.live + m.warnings, 0);

    m.delegation.allow_fallback = true;
    const pair p = open_pair(&m, make_chain, 0);
    for (size_t run = 0; run < 2; run++) assert_same_run(p.session, p.reference, 3);
    assert_int_equal(m.warnings, 1);
    assert_non_null(strstr(m.warning, "the mock broke"));
    assert_non_null(strstr(placement_at(&p, 0).reason, "the mock broke"));
    assert_int_equal(steps_on(p.session, "mock") + steps_on(p.session, "reference"), 0);
    assert_true(!twite_model_device(p.model) == (m.fails == OPEN));
    close_pair(&m, &p);
  }
}

static void programs_follow_the_shapes(void **state) {
  (void)state;
  for (int fixed = 0; fixed < 2; fixed++) {
    mock m;
    mock_init(&m);
    m.table.fixed_shapes = fixed;
    const pair p = open_pair(&m, make_long_chain, 0);
    for (int64_t i = 0; i < 6; i++) assert_same_run(p.session, p.reference, 3 + i % 2);
    assert_int_equal(m.calls[COMPILE], fixed ? 2 : 1);
    for (int64_t rows = 5; rows < 30; rows++) assert_same_run(p.session, p.reference, rows);
    assert_true(m.live <= 2 + 4); // The context, the instance and a few programs.
    const size_t runs = m.calls[RUN];
    assert_same_run(p.session, p.reference, 0);
    assert_int_equal(m.calls[RUN], runs);
    assert_non_null(strstr(placement_at(&p, 0).reason, "empty"));
    assert_same_run(p.session, p.reference, 2);
    assert_int_equal(placement_at(&p, 0).partition, 1);
    close_pair(&m, &p);
  }
}

static void a_partition_is_a_step_to_profile_and_to_cancel_after(void **state) {
  (void)state;
  mock m;
  mock_init(&m);
  const pair p = open_pair(&m, make_branches, 0);
  m.cancels = p.session;
  assert_int_equal(twite_session_run(p.session, NULL), TWITE_CANCELLED);
  assert_int_equal(m.calls[RUN], 1);
  twite_step step = {sizeof step};
  assert_true(twite_session_step(p.session, 0, &step));
  assert_string_equal(step.kernel, "mock");
  assert_true(step.nodes == 4 && step.nanoseconds > 0);
  close_pair(&m, &p);
}

// Whether the program came from the cache.
static bool is_cached(mock *m, uint64_t seed, int64_t rows) {
  const pair p = open_pair(m, make_chain, seed);
  assert_same_run(p.session, p.reference, rows);
  const bool cached = placement_at(&p, 0).from_cache;
  close_pair(m, &p);
  return cached;
}

static void the_cache_is_keyed_on_everything_and_mends_itself(void **state) {
  (void)state;
  char root[HOST_PATH], folder[HOST_PATH], file[HOST_PATH];
  host_make_folder(root);
  host_join(folder, root, "new");
  mock m;
  mock_init(&m);
  m.table.fixed_shapes = true;
  m.delegation.cache_folder = folder;
  assert_false(is_cached(&m, 0, 3));
  assert_true(is_cached(&m, 0, 3));
  assert_int_equal(m.calls[COMPILE], 1);

  assert_int_equal(host_list(folder, file), 1);
  static const long lengths[] = {0, 31, 40, 42}; // It is 41 bytes long.
  for (size_t i = 0; i < TW_LENGTH(lengths); i++) {
    assert_int_equal(truncate(file, lengths[i]), 0);
    assert_false(is_cached(&m, 0, 3));
    assert_int_equal(m.warnings, i + 1);
    assert_non_null(strstr(m.warning, "damaged"));
    assert_true(is_cached(&m, 0, 3));
  }
  m.fails = IMPORT;
  assert_false(is_cached(&m, 0, 3));
  assert_non_null(strstr(m.warning, "stale"));
  m.fails = NOWHERE;
  m.delegation.cache_folder = file; // A file, so nothing can be written.
  assert_false(is_cached(&m, 0, 3));
  assert_non_null(strstr(m.warning, "cannot be written"));
  m.delegation.cache_folder = folder;

  assert_false(is_cached(&m, 1, 3)); // Other weights.
  assert_false(is_cached(&m, 0, 4));
  m.driver = "2";
  assert_false(is_cached(&m, 0, 3));
  m.delegation.options = (const char *[]){"colour=red"};
  m.delegation.option_count = 1;
  assert_false(is_cached(&m, 0, 3));
  assert_true(is_cached(&m, 0, 3));
  assert_int_equal(host_list(folder, file), 5);
  host_remove_folder(folder);
  host_remove_folder(root);
}

// The answers are those of Python's hashlib.blake2b with a digest_size of 32.
static void the_hash_is_blake2b(void **state) {
  (void)state;
  static const struct {
    size_t size;
    const char *start;
  } known[] = {{0, "\x0e\x57\x51\xc0\x26\xe5\x43\xb2"},
               {128, "\xc3\x58\x2f\x71\xeb\xb2\xbe\x66"},
               {300, "\x3a\x48\x6e\x3f\xe3\xee\x41\x48"}};
  for (size_t i = 0; i < TW_LENGTH(known); i++) {
    tw_hash hash = tw_hash_begin();
    for (size_t k = 0; k < known[i].size; k++) tw_hash_add(&hash, &(uint8_t){(uint8_t)k}, 1);
    assert_memory_equal(tw_hash_end(&hash).bytes, known[i].start, 8);
  }
}

static void assert_refused(const mock *m, const char *words) {
  twite_error error;
  twite_model *model;
  const twite_model_options options = {.size = sizeof options, .delegation = &m->delegation};
  assert_true(twite_model_open("demo/fashion.tflite", &options, &model, &error));
  assert_non_null(strstr(error.message, words));
}

static void a_wrong_table_or_option_is_refused_even_with_fallback(void **state) {
  (void)state;
  mock m;
  mock_init(&m);
  m.delegation.allow_fallback = true;
  m.delegation.option_count = 1;
  m.delegation.options = (const char *[]){"color=red"};
  assert_refused(&m, "no option \"color\"; it takes: colour");
  m.delegation.options = (const char *[]){"colour"};
  assert_refused(&m, "not key=value");
  m.table.run = NULL;
  assert_refused(&m, "lacks");
  m.table.version++;
  assert_refused(&m, "needs version 2");
  assert_int_equal(m.calls[OPEN], 0);
}

static void append_names(char *text, size_t size, const tw_field *field) {
  for (; field->name; field++)
    snprintf(text + strlen(text), size - strlen(text), "`%s` ", field->name);
}

static void assert_documented(const char *page, const tw_field *field) {
  for (; field->name; field++) {
    for (const char *word = field->words; word && *word; word += strlen(word) + 1) {
      char quoted[64];
      snprintf(quoted, sizeof quoted, "`%s`", word);
      if (!strstr(page, quoted)) fail_msg("%s is not explained", quoted);
    }
  }
}

// OPERATORS has each name that a header of src/ops declares.
#define X(row) extern const tw_op row;
OPERATORS
#undef X
#define X(row) &(row),
static const tw_op *const operators[] = {OPERATORS NULL};

static const tw_field *fields_named(const char *name) {
  for (const tw_op *const *op = operators; *op; op++)
    if ((*op)->fields && strcmp((*op)->name, name) == 0) return (*op)->fields;
  fail_msg("no operator is named %s", name);
  return NULL;
}

TW_FIELDS(window_fields, TW_WINDOW_FIELDS(tw_conv_attrs));

// Cuts the text before the separator off `*rest`, which is null after the last piece.
static char *cut(char **rest, char separator) {
  char *piece = *rest, *end = piece ? strchr(piece, separator) : NULL;
  if (end) *end++ = 0;
  *rest = end;
  return piece;
}

static void the_manual_lists_each_operator_with_its_attributes(void **state) {
  (void)state;
  static char page[1 << 15], rows[sizeof page];
  FILE *file = fopen("docs/operations.md", "r");
  assert_non_null(file);
  assert_true(fread(page, 1, sizeof page - 1, file) < sizeof page - 1);
  fclose(file);
  char expected[512] = "";
  append_names(expected, sizeof expected, window_fields);
  expected[strlen(expected) - 1] = 0;
  assert_non_null(strstr(page, expected));

  size_t listed = 0;
  snprintf(rows, sizeof rows, "%s", strstr(page, "## Networks"));
  for (char *rest = rows, *line; (line = cut(&rest, '\n'));) {
    if (strncmp(line, "| ", 2) != 0 || strncmp(line, "| operators", 11) == 0) continue;
    char *cells[4];
    for (size_t i = 0; i < TW_LENGTH(cells); i++) cells[i] = cut(&line, '|');
    for (char *name; (name = cut(&cells[1], ' '));) {
      if (!*name) continue;
      const tw_field *fields = fields_named(name);
      const bool has_window = fields->name && strcmp(fields->name, window_fields->name) == 0;
      snprintf(expected, sizeof expected, has_window ? " WINDOW " : " ");
      append_names(expected, sizeof expected,
                   fields + (has_window ? TW_LENGTH(window_fields) - 1 : 0));
      assert_string_equal(cells[3], expected);
      assert_documented(page, fields);
      listed++;
    }
  }
  for (const tw_op *const *op = operators; *op; op++) listed -= (*op)->fields != NULL;
  assert_int_equal(listed, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_graphs_give_the_cpus_answer),
      cmocka_unit_test(partitions_follow_dependency_and_cost),
      cmocka_unit_test(a_failure_is_an_error_or_a_fallback),
      cmocka_unit_test(programs_follow_the_shapes),
      cmocka_unit_test(a_partition_is_a_step_to_profile_and_to_cancel_after),
      cmocka_unit_test(the_cache_is_keyed_on_everything_and_mends_itself),
      cmocka_unit_test(the_hash_is_blake2b),
      cmocka_unit_test(a_wrong_table_or_option_is_refused_even_with_fallback),
      cmocka_unit_test(the_manual_lists_each_operator_with_its_attributes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
