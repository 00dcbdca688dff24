// Teaches the demo's model to tell bright pictures from dark ones, and saves it.
#include <cstdio>
#include <cstring>
#include <twite/train.h>

int main(int, char **arguments) {
  static unsigned char pixels[2][28 * 28];
  std::memset(pixels[1], 255, sizeof pixels[1]);
  const int32_t labels[] = {0, 1};
  const int64_t dims[] = {2, 28, 28, 1};
  const twite_array pictures = {TWITE_U8, 4, dims, pixels};
  const twite_batch batch = {&pictures, 1, {TWITE_I32, 1, dims, labels}};
  twite_train_options options = {};
  options.size = sizeof options;
  options.last_layers = 1;
  options.classes = 2;

  twite_error error;
  twite_trainer *trainer = nullptr;
  twite_score score = {};
  bool failed = twite_trainer_open(arguments[1], &options, &trainer, &error);
  for (int step = 0; step < 100 && !failed; step++)
    failed = twite_trainer_step(trainer, &batch, &score, &error);
  failed = failed || twite_trainer_save(trainer, arguments[2], &error);
  if (failed)
    std::puts(error.message);
  else
    std::printf("accuracy %g\n", score.accuracy);
  twite_trainer_free(trainer);
  return failed;
}
