#include "calibration.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "flags.h"
#include "reading.h"

// ---- Finding it in the metadata's FlatBuffer

// The slots of the tables on the way, and two values of enums.
enum { ROOT_SUBGRAPHS = 3, SUBGRAPH_OUTPUTS = 3, PORT_UNITS = 4, PORT_FILES = 6 };
enum {
  UNIT_KIND,
  UNIT_OPTIONS,
  OPTIONS_TRANSFORM = 0,
  OPTIONS_DEFAULT,
  FILE_NAME = 0,
  FILE_KIND = 2
};
enum { CALIBRATION_UNIT = 2, CALIBRATION_FILE = 4 };

// In these, a place of 0 is something absent, and whatever lies outside the buffer reads as 0.
static uint32_t number_at(const twite_metadata *buffer, uint64_t place, size_t bytes) {
  uint32_t number = 0;
  if (place && place <= buffer->value_bytes && bytes <= buffer->value_bytes - place)
    memcpy(&number, buffer->value + place, bytes);
  return number;
}

static uint64_t follow(const twite_metadata *buffer, uint64_t place) {
  const uint32_t distance = number_at(buffer, place, 4);
  return distance ? place + distance : 0;
}

static uint64_t field(const twite_metadata *buffer, uint64_t table, size_t slot) {
  const uint64_t slots = table - (uint64_t)(int32_t)number_at(buffer, table, 4);
  const size_t entry = 4 + 2 * slot;
  const uint32_t offset =
      entry < number_at(buffer, slots, 2) ? number_at(buffer, slots + entry, 2) : 0;
  return offset ? table + offset : 0;
}

static uint64_t item(const twite_metadata *buffer, uint64_t table, size_t slot, size_t index) {
  const uint64_t list = follow(buffer, field(buffer, table, slot));
  return index < number_at(buffer, list, 4) ? follow(buffer, list + 4 + 4 * (uint64_t)index) : 0;
}

static uint64_t item_of_kind(const twite_metadata *buffer, uint64_t table, size_t slot,
                             size_t kind_slot, uint32_t kind) {
  uint64_t found;
  for (size_t i = 0; (found = item(buffer, table, slot, i)); i++)
    if (number_at(buffer, field(buffer, found, kind_slot), 1) == kind) break;
  return found;
}

char *find_calibration(const twite_metadata *entry, size_t output, char **first_line) {
  *first_line = NULL;
  uint32_t root = 0;
  if (entry->value_bytes >= sizeof root) memcpy(&root, entry->value, sizeof root);
  const uint64_t port = item(entry, item(entry, root, ROOT_SUBGRAPHS, 0), SUBGRAPH_OUTPUTS, output);
  const uint64_t unit = item_of_kind(entry, port, PORT_UNITS, UNIT_KIND, CALIBRATION_UNIT);
  const uint64_t file = item_of_kind(entry, port, PORT_FILES, FILE_KIND, CALIBRATION_FILE);
  const uint64_t name = follow(entry, field(entry, file, FILE_NAME));
  if (!unit || !number_at(entry, name, 4)) return NULL;
  const uint64_t options = follow(entry, field(entry, unit, UNIT_OPTIONS));
  const union {
    uint32_t bits;
    float value;
  } score = {number_at(entry, field(entry, options, OPTIONS_DEFAULT), 4)};
  *first_line =
      formatted("%u,%.9g", (unsigned)number_at(entry, field(entry, options, OPTIONS_TRANSFORM), 1),
                score.value);
  return must(strndup(entry->value + name + 4, number_at(entry, name, 4)));
}

// ---- Applying it

struct sigmoid {
  float scale, slope, offset;
  float least; // A lower score gets the default, as all do with an empty line.
};

static calibration give_up(calibration *c) {
  free(c->curves);
  return *c = (calibration){0};
}

calibration calibration_parse(char *text) {
  calibration c = {.curves = must_allocate(most_lines(text), sizeof *c.curves)};
  double n[4];
  bool sound = parse_numbers(next_line(&text), n, 2) == 2 && (n[0] == 0 || n[0] == 1 || n[0] == 2);
  if (sound) c.transform = (int)n[0], c.default_score = n[1];
  text = after_bom(text);
  while (sound && *text) {
    const char *line = next_line(&text);
    const size_t count = parse_numbers(line, n, 4);
    sound = (count >= 3 && n[0] >= 0) || !*line;
    c.curves[c.count++] = count < 3 ? (struct sigmoid){.least = INFINITY}
                                    : (struct sigmoid){(float)n[0], (float)n[1], (float)n[2],
                                                       count == 4 ? (float)n[3] : -INFINITY};
  }
  if (sound) return c;
  fail("warning: the scores are not calibrated: the metadata's curves are damaged at line %zu",
       c.count);
  return give_up(&c);
}

// The last class's empty line cannot be told from the end of the line before it.
void calibration_fit(calibration *c, size_t classes) {
  size_t count = c->count;
  while (count > classes && c->curves[count - 1].least == INFINITY) count--;
  if (!c->curves || count == classes || count + 1 == classes) return;
  fail("warning: the scores are not calibrated: the metadata has %zu curves for %zu classes", count,
       classes);
  give_up(c);
}

static double logarithm(double x) { return log(fmax(x, 1e-16)); }

double calibrate(const calibration *c, size_t index, double score) {
  if (!c->curves || isnan(score)) return score;
  if (index >= c->count || score < c->curves[index].least) return c->default_score;
  const struct sigmoid curve = c->curves[index];
  if (c->transform != AS_IT_IS)
    score = logarithm(score) - (c->transform == LOGIT ? logarithm(1 - score) : 0);
  return curve.scale / (1 + exp(-(curve.slope * score + curve.offset)));
}
