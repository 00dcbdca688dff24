// Score calibration, as TFLite's metadata defines it: a sigmoid for each class.
#pragma once

#include <twite/metadata.h>

typedef struct calibration {
  enum { AS_IT_IS, LOGARITHM, LOGIT } transform; // Of a score, before its sigmoid.
  double default_score;
  struct sigmoid *curves; // To be freed. Null if there is no calibration.
  size_t count;
} calibration;

// Looks in the entry TFLITE_METADATA. Gives the name of the packed file that has an output's
// curves, and the line that calibration_parse wants before them. Both are to be freed, or null.
char *find_calibration(const twite_metadata *entry, size_t output, char **first_line);

// The first line is "TRANSFORM,DEFAULT". Then each class has "SCALE,SLOPE,OFFSET[,LEAST]", or an
// empty line. Other text gives a warning and no calibration. The text is changed.
calibration calibration_parse(char *text);
// Unless it has a curve for each of so many classes, it warns and becomes no calibration.
void calibration_fit(calibration *c, size_t classes);
double calibrate(const calibration *c, size_t index, double score);
