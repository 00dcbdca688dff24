// `twite run --png`: detections on their picture, or an output as a mask or an image.
#pragma once

#include "answer.h"
#include "json.h"

bool draw_answer(const request *asked, const runner *model, const cJSON *answer, sources *from);
