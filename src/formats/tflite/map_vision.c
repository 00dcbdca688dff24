#include "formats/tflite/mapping.h"

const tw_tflite_row tw_tflite_vision[] = {{0}};
