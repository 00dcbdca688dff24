#include "csv.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "json.h"
#include "text.h"

// A spreadsheet would run a cell that starts with one of these as a formula.
static void print_text_cell(const char *text) {
  if (!*text) return;
  fputs(strchr("=+-@", text[strspn(text, " ")]) ? "\"'" : "\"", stdout);
  char *copy = must(strdup(text));
  for (char *rest = copy; rest;) {
    print_escaped(stdout, strsep(&rest, "\""));
    fputs(rest ? "\"\"" : "\"", stdout);
  }
  free(copy);
}

// Nine digits tell any two floats apart, but an integer needs all of its own.
static void print_number_cell(double value) {
  printf(value == floor(value) && fabs(value) < 1e15 ? "%.0f" : "%.9g", value);
}

static const char *const columns[] = {"file", "output", "index", "label",  "score",
                                      "left", "top",    "right", "bottom", "error"};
enum { COLUMNS = sizeof columns / sizeof *columns };

void csv_print_heading(void) {
  for (size_t i = 0; i < COLUMNS; i++) printf("%s%c", columns[i], i + 1 < COLUMNS ? ',' : '\n');
}

static void print_row(const cJSON *answer, const char *output, const cJSON *item) {
  print_text_cell(text_in(answer, "file"));
  putchar(',');
  print_text_cell(output);
  for (size_t i = 2; i < COLUMNS; i++) {
    const cJSON *cell = cJSON_GetObjectItem(item, columns[i]);
    putchar(',');
    if (cJSON_IsNumber(cell)) print_number_cell(cell->valuedouble);
    if (cJSON_IsRaw(cell)) fputs(cell->valuestring, stdout);
    if (cJSON_IsString(cell)) print_text_cell(cell->valuestring);
  }
  putchar('\n');
}

static size_t print_output_rows(const cJSON *answer, const cJSON *output, bool prefer_classes) {
  const cJSON *item, *classes = cJSON_GetObjectItem(output, "classes");
  const cJSON *values = cJSON_GetObjectItem(output, "values");
  size_t rows = 0;
  cJSON_ArrayForEach(item, (classes && (prefer_classes || !values) ? classes : values)) {
    cJSON *row = cJSON_IsObject(item) ? NULL : json_begin();
    if (row) {
      cJSON_AddNumberToObject(row, "index", (double)rows);
      cJSON_AddItemToObject(row, cJSON_IsString(item) ? "label" : "score",
                            cJSON_Duplicate(item, false));
    }
    print_row(answer, text_in(output, "name"), row ? row : item);
    cJSON_Delete(row);
    rows++;
  }
  return rows;
}

void csv_print_rows(const cJSON *answer, bool prefer_classes) {
  const cJSON *item, *detections = cJSON_GetObjectItem(answer, "detections");
  const cJSON *outputs = cJSON_GetObjectItem(answer, "outputs");
  size_t rows = (size_t)cJSON_GetArraySize(detections);
  cJSON_ArrayForEach(item, detections) print_row(answer, "", item);
  cJSON_ArrayForEach(item, outputs) rows += print_output_rows(answer, item, prefer_classes);
  if (!rows) print_row(answer, "", answer); // Its error, or that nothing was found.
}
