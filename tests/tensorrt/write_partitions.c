// Gives seeded random graphs to the plug-in of writer.c.
//
// Usage: write_partitions PLUG_IN FOLDER
#include "../gpu/recipes.h"

#include <stdio.h>
#include <twite/plugin.h>

static void write_recipe(char **arguments, const char *name, recipe *make, uint64_t seeds) {
  char prefix[4096];
  snprintf(prefix, sizeof prefix, "prefix=%s/%s", arguments[2], name);
  twite_delegation delegation = {sizeof delegation, .options = (const char *[]){prefix},
                                 .option_count = 1, .all_partitions = true};
  assert_ok(twite_find_delegate(arguments[1], &delegation.delegate, &error));
  for (uint64_t seed = 0; seed < seeds; seed++) {
    twite_model *model = begin_model(make, seed, NULL);
    give_delegate(model, &delegation);
    assert_ok(tw_model_build(model, true, &error));
    twite_session *session = start_session(model, 1, 0);
    assert_ok(twite_session_prepare(session, &error));
    twite_session_free(session);
    twite_model_free(model);
  }
}

int main(int count, char **arguments) {
  if (count != 3) return 2;
#define WRITE(name, seeds) write_recipe(arguments, #name, make_##name, seeds)
  WRITE(conv, 40), WRITE(depthwise, 40), WRITE(matmul, 40), WRITE(transposed, 40);
  WRITE(wide_product, 8), WRITE(grouped_transposed, 12), WRITE(binary, 40), WRITE(power, 4);
  WRITE(unary, 30), WRITE(any_unary, 8), WRITE(any_pool, 50), WRITE(resize, 40);
  WRITE(reduction, 15), WRITE(softmax, 8), WRITE(any_norm, 15), WRITE(any_attention, 8);
  WRITE(move, 6), WRITE(pad, 15), WRITE(join, 8);
  return 0;
}
