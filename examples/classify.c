// Names the garment in a 28×28 picture: classify demo/fashion.tflite demo/picture.png
#include <leptonica/allheaders.h>
#include <stdio.h>
#include <time.h>
#include <twite/twite.h>

static const char *const labels[] = {"T-shirt", "trousers", "pullover", "dress", "coat",
                                     "sandal",  "shirt",    "trainer",  "bag",   "ankle boot"};

int main(int argc, char **argv) {
  PIX *picture = argc == 3 ? pixRead(argv[2]) : NULL;
  PIX *grey = picture ? pixConvertTo8(picture, false) : NULL;
  uint8_t *pixels = NULL;
  size_t count = 0;
  if (grey) pixGetRasterData(grey, &pixels, &count);
  twite_error error = {.message = "usage: classify MODEL PICTURE, with a picture that can be read"};
  twite_model *model = NULL;
  twite_session *session = NULL;
  const clock_t start = clock();
  const bool failed = !pixels || twite_model_open(argv[1], NULL, &model, &error) ||
                      twite_session_create(model, NULL, &session, &error) ||
                      twite_session_set_input(session, 0, pixels, count, &error) ||
                      twite_session_run(session, &error);
  const double ms = 1e3 * (double)(clock() - start) / CLOCKS_PER_SEC;
  if (failed) {
    fprintf(stderr, "%s\n", error.message);
  } else {
    const twite_tensor *output = twite_session_output(session, 0);
    const uint8_t *scores = twite_tensor_data(output); // Probabilities, in 256ths.
    size_t best = 0;
    for (size_t i = 1; i < twite_tensor_bytes(output) && i < sizeof labels / sizeof *labels; i++)
      if (scores[i] > scores[best]) best = i;
    printf("%s (%d%%), opened and run in %.2f ms\n", labels[best], scores[best] * 100 / 256, ms);
  }
  twite_session_free(session);
  twite_model_free(model);
  lept_free(pixels);
  pixDestroy(&grey);
  pixDestroy(&picture);
  return failed;
}
