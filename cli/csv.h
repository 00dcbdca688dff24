// Answers as rows of CSV, on standard output.
#pragma once

#include "json.h"

void csv_print_heading(void);
// An output that has both classes and values gives its values, unless `prefer_classes` is set.
void csv_print_rows(const cJSON *answer, bool prefer_classes);
