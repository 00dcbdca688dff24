// Chooses the steps that run together, a few rows in each turn, so that the tensors between them
// never exist whole. No row is computed twice. It also finds how far outputs may overlap inputs.
#include "generator.h"

// Longer searches would gain little.
enum { LONGEST_BAND = 12, MOST_ROWS = 1024, MOST_STEPS = 1024, MOST_ROWS_TO_OVERLAP = 1 << 16 };

static const cg_operand *output_of(const cg_step *step) {
  return &step->operands[step->operand_count - 1];
}

static int64_t done_before(const cg_step *step, int64_t turn) {
  return tw_clamp(step->rate * turn + step->lead, 0, (int64_t)step->rows);
}

// The first byte of an operand that the step needs for `row` or any later one.
static size_t first_needed(const cg_step *step, const cg_operand *operand, int64_t row) {
  if (row >= (int64_t)step->rows) return operand->bytes;
  if (!operand->rows) return 0;
  const tw_span *w = &step->window;
  const int64_t first = row / w->out * w->in + tw_clamp(tw_span_at(w, row % w->out, 0), 0, w->in);
  return (size_t)first * (operand->bytes / operand->rows);
}

// The first byte of a buffer that the band needs, when step `now` is about to write its `row`.
static size_t first_in_use(const cg *g, const cg_band *band, const cg_buffer *buffer, int64_t turn,
                           size_t now, int64_t row) {
  size_t first = buffer->bytes;
  for (size_t s = band->first; s <= band->last; s++) {
    const cg_step *step = g->steps[s];
    for (const cg_operand *in = step->operands; in < output_of(step); in++) {
      if (in->buffer != buffer) continue;
      const int64_t next =
          s != now ? done_before(step, turn + (s < now)) : row + (step->reads_first && in->rows);
      first = tw_min(first, first_needed(step, in, next));
    }
  }
  return first;
}

// From the last step to the first: each must stay ahead of those that read it.
static bool set_pace(const cg *g, cg_band *band) {
  const int64_t turns = (int64_t)g->steps[band->last]->rows;
  const bool is_alone = band->first == band->last;
  band->first_turn = band->turns_end = 0;
  for (size_t s = band->last + 1; s-- > band->first;) {
    cg_step *step = g->steps[s];
    const int64_t rows = (int64_t)step->rows;
    if (!is_alone && (rows < 2 || rows > MOST_ROWS || rows != step->window.out)) return false;
    step->rate = is_alone ? rows : 0;
    step->lead = 0;
    for (size_t later = s + 1; later <= band->last; later++) {
      const cg_step *reader = g->steps[later];
      const tw_span *w = &reader->window;
      for (const cg_operand *in = reader->operands; in < output_of(reader); in++) {
        if (in->buffer != output_of(step)->buffer) continue;
        const int64_t rate = reader->rate * w->stride;
        const int64_t lead = tw_span_at(w, reader->lead - 1, w->size - 1) + 1;
        if (in->rows != step->rows || !rate || (step->rate && step->rate != rate)) return false;
        if (rate > MOST_ROWS || lead > MOST_ROWS || lead < -MOST_ROWS) return false;
        step->lead = step->rate && step->lead > lead ? step->lead : lead;
        step->rate = rate;
      }
    }
    if (!step->rate) step->rate = (rows + turns - 1) / turns;
    while (done_before(step, band->first_turn) > 0) band->first_turn--;
    while (done_before(step, band->turns_end) < rows) band->turns_end++;
  }
  return true;
}

static bool is_inside(const cg_band *band, const cg_buffer *buffer) {
  return !buffer->is_output && buffer->last <= band->last && band->first < band->last;
}

static size_t ring_rows(const cg *g, const cg_band *band, size_t s) {
  const cg_step *step = g->steps[s];
  const cg_operand *out = output_of(step);
  size_t rows = 1;
  for (int64_t turn = band->first_turn; turn < band->turns_end; turn++) {
    const size_t first = (size_t)done_before(step, turn), end = (size_t)done_before(step, turn + 1);
    const size_t used = first_in_use(g, band, out->buffer, turn, s, 0) / (out->bytes / out->rows);
    rows = tw_max(rows, end - tw_min(first, used));
  }
  return rows;
}

static size_t lead_over(const cg *g, const cg_band *band, size_t s, const cg_buffer *in) {
  const cg_step *step = g->steps[s];
  const size_t row_bytes = output_of(step)->bytes / step->rows;
  size_t lead = 0;
  for (int64_t turn = band->first_turn; turn < band->turns_end; turn++) {
    for (int64_t row = done_before(step, turn); row < done_before(step, turn + 1); row++) {
      const size_t end = (size_t)(row + 1) * row_bytes;
      lead = tw_max(lead, end - tw_min(end, first_in_use(g, band, in, turn, s, row)));
    }
  }
  return tw_round_up(lead, CG_ALIGNMENT);
}

// The most that an output of step `s` can save by overlapping one of the band's inputs.
static size_t find_overlaps(cg *g, const cg_band *band, size_t s, bool is_chosen) {
  cg_buffer *out = output_of(g->steps[s])->buffer;
  size_t saved = 0;
  for (size_t reader = band->first; reader <= band->last; reader++) {
    const cg_step *step = g->steps[reader];
    for (const cg_operand *operand = step->operands; operand < output_of(step); operand++) {
      cg_buffer *in = operand->buffer;
      if (!in || in->last != reader || in->is_output || in->is_state ||
          (in->first >= band->first && !in->is_input))
        continue;
      const size_t lead = lead_over(g, band, s, in);
      if (lead >= out->bytes) continue;
      saved = tw_max(saved, tw_min(out->bytes - lead, in->bytes));
      if (is_chosen)
        CG_APPEND(g, cg_overlap, g->overlaps, g->overlap_count, (cg_overlap){in, out, lead});
    }
  }
  return saved;
}

// Its bytes are SIZE_MAX if the steps cannot run together.
static cg_band measure(cg *g, size_t first, size_t last, bool is_chosen) {
  cg_band band = {first, last, .bytes = SIZE_MAX};
  const bool has_rows = g->steps[last]->rows;
  if (has_rows ? !set_pace(g, &band) : first < last) return band;
  size_t bytes = 0, scratch = 0, saved = 0;
  for (size_t i = 0; i < g->buffer_count; i++)
    if (g->buffers[i]->is_used && g->buffers[i]->first <= last && g->buffers[i]->last >= first)
      bytes += g->buffers[i]->bytes;
  for (size_t s = first; s <= last; s++) {
    const cg_operand *out = output_of(g->steps[s]);
    scratch = tw_max(scratch, g->steps[s]->scratch.bytes);
    if (has_rows && is_inside(&band, out->buffer)) {
      const size_t rows = ring_rows(g, &band, s), held = rows * (out->bytes / out->rows);
      bytes -= out->bytes - held;
      if (is_chosen) out->buffer->ring_rows = rows, out->buffer->ring_bytes = held;
    } else if (has_rows && g->steps[s]->rows <= MOST_ROWS_TO_OVERLAP) {
      saved = tw_max(saved, find_overlaps(g, &band, s, is_chosen));
    }
  }
  band.bytes = bytes + scratch - saved;
  return band;
}

// First the lowest peak; then, as bands cost a little time, the fewest steps in them that come
// near.
void cg_choose_bands(cg *g) {
  const size_t count = g->step_count, longest = count > MOST_STEPS ? 1 : LONGEST_BAND;
  size_t *bytes = CG_NEW(g, size_t, (count + 1) * longest); // By end, then by length.
  size_t *peaks = CG_NEW(g, size_t, count + 1), *banded = CG_NEW(g, size_t, count + 1);
  size_t *lengths = CG_NEW(g, size_t, count + 1);
  for (size_t end = 1; end <= count; end++) {
    peaks[end] = SIZE_MAX;
    for (size_t length = 1; length <= tw_min(end, longest); length++) {
      const size_t need = measure(g, end - length, end - 1, false).bytes;
      bytes[end * longest + length - 1] = need;
      peaks[end] = tw_min(peaks[end], tw_max(peaks[end - length], need));
    }
  }
  const size_t allowed = peaks[count] + peaks[count] / 32;
  for (size_t end = 1; end <= count; end++) {
    banded[end] = SIZE_MAX;
    for (size_t length = 1; length <= tw_min(end, longest); length++) {
      const size_t total = tw_size_add(banded[end - length], length > 1 ? length : 0);
      if (bytes[end * longest + length - 1] > allowed || total >= banded[end]) continue;
      banded[end] = total;
      lengths[end] = length;
    }
  }
  for (size_t end = count; end > 0; end -= lengths[end]) g->band_count++;
  g->bands = CG_NEW(g, cg_band, g->band_count);
  for (size_t end = count, b = g->band_count; end > 0; end -= lengths[end])
    g->bands[--b] = measure(g, end - lengths[end], end - 1, true);
}
