// Models of every format, changed only in ways that keep them well-formed.
#include "../fuzz.h"
#include "../mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  exercise(bytes, size, NULL);
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
  const size_t changed = mutate_model(&(chance){seed}, (file){bytes, size}, (file){0}, bytes, room);
  return changed ? changed : size;
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *bytes, size_t size, const uint8_t *other,
                                 size_t other_size, uint8_t *result, size_t room, unsigned seed) {
  return mutate_model(&(chance){seed}, (file){bytes, size}, (file){other, other_size}, result,
                      room);
}
