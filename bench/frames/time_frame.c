// Prints the least time in milliseconds that twite_session_set_picture takes for a file of pixels.
//
//     time_frame MODEL PIXELS SECONDS FORMAT WIDTH HEIGHT FILTER FIT ROTATION MEAN STD CROP...
//
// The enums are numbers, and the crop is five.
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <twite/media.h>

static twite_error error;

static void must(twite_status status) {
  if (!status) return;
  (void)fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **arguments) {
  if (count != 17) return fputs("Usage: see bench/frames/time_frame.c\n", stderr), 2;
  float numbers[14];
  for (int i = 0; i < 14; i++) numbers[i] = strtof(arguments[3 + i], NULL);
  const size_t width = (size_t)numbers[2], height = (size_t)numbers[3];
  void *pixels = calloc(width * height, 4);
  FILE *file = fopen(arguments[2], "rb");
  if (!pixels || !file || !fread(pixels, 1, width * height * 4, file))
    perror(arguments[2]), exit(1);
  (void)fclose(file);
  const twite_picture picture = {
      sizeof picture,
      pixels,
      (twite_pixel_format)numbers[1],
      width,
      height,
      .filter = (twite_filter)numbers[4],
      .fit = (twite_fit)numbers[5],
      .rotation = (int)numbers[6],
      .mean = {numbers[7], numbers[7], numbers[7]},
      .std = {numbers[8], numbers[8], numbers[8]},
      .crop = {numbers[9], numbers[10], numbers[11], numbers[12], numbers[13]}};
  twite_model *model;
  twite_session *session;
  must(twite_model_open(arguments[1], NULL, &model, &error));
  must(twite_session_create(model, NULL, &session, &error));
  double least = 1e9, now = seconds();
  for (const double end = now + numbers[0]; now <= end;) {
    const double start = now;
    must(twite_session_set_picture(session, 0, &picture, &error));
    now = seconds();
    if (now - start < least) least = now - start;
  }
  printf("%.6f\n", least * 1e3);
  twite_session_free(session);
  twite_model_free(model);
  free(pixels);
  return 0;
}
