#include "report.h"

#include <math.h>
#include <stdlib.h>

#include "charts.h"
#include "outputs.h"
#include "placement.h"
#include "text.h"

static const char style[] =
    ":root{color-scheme:light dark;--faint:#8882;--dim:#777}\n"
    "body{font:14px/1.45 system-ui,sans-serif;max-width:1100px;margin:24px auto;padding:0 16px}\n"
    "h1{font-size:24px;margin:0;overflow-wrap:anywhere} h2{font-size:17px;margin:30px 0 4px}\n"
    "p{margin:4px 0 10px;color:var(--dim)} pre{white-space:pre-wrap;overflow-wrap:anywhere}\n"
    ".tiles{display:grid;gap:10px;grid-template-columns:repeat(auto-fit,minmax(150px,1fr))}\n"
    ".tiles div{background:var(--faint);border-radius:6px;padding:10px 12px}\n"
    ".tiles b{display:block;font-size:22px} small{display:block;color:var(--dim)}\n"
    "table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}\n"
    "td,th{padding:3px 8px;text-align:right;white-space:nowrap;border-top:1px solid var(--faint)}\n"
    "th{position:sticky;top:0;background:Canvas} .text{text-align:left}\n"
    ".name{text-align:left;max-width:0;width:30%;direction:rtl;overflow:hidden;text-overflow:"
    "ellipsis}\n"
    ".bar{width:9%} .bar i{display:block;height:10px;background:var(--c)}\n"
    ".key{display:inline-block;width:10px;height:10px;margin-right:6px;background:var(--c)}\n"
    "tr:hover,tr:target{background:var(--faint)} tr{scroll-margin:40vh} .slow{color:#d9480f}\n"
    "svg{width:100%} svg text{font-size:12px;fill:var(--dim)} line{stroke:var(--faint)}\n"
    "rect{fill:var(--c)} rect:hover{fill:CanvasText} .block{stroke:Canvas;stroke-width:.5}\n"
    ".scratch{fill-opacity:.25;stroke:var(--c);stroke-width:.5}\n"
    ".c0{--c:#3b7dd8} .c1{--c:#ee8a2b} .c2{--c:#3aa675} .c3{--c:#d6537a}\n"
    ".c4{--c:#8e6bd0} .c5{--c:#d2b02c} .c6{--c:#3bb4c9} .c7{--c:#999}\n";

typedef struct page {
  FILE *to;
  const runner *model;
  const timing *times;
  const limits *most;
  step_groups groups;
} page;

// The least time that the CPU's arithmetic allows, and its memory.
static double arithmetic_ms(const page *p, const twite_step *step) {
  return (double)step->multiplies / (step->integer_weights ? p->most->integers : p->most->floats) /
         1e6;
}

static double memory_ms(const page *p, const twite_step *step) {
  return (double)step->bytes / p->most->bytes / 1e6;
}

static void write_tile(FILE *to, const char *title, double amount, const char *unit,
                       const char *note) {
  fprintf(to, "<div>%s<b>%s%s</b><small>%s</small></div>\n", title, describe_amount(amount).text,
          unit, note);
}

static void write_summary(const page *p) {
  const runner_facts facts = runner_describe(p->model);
  const timing *times = p->times;
  double cpu_ms = 0, least_ms = 0;
  for (const timed_step *t = times->steps; t < times->steps + times->step_count; t++) {
    if (!t->step.ended || is_delegated(&p->groups, &t->step)) continue;
    cpu_ms += t->share * times->median_ms;
    least_ms += arithmetic_ms(p, &t->step);
  }
  fputs("<h1>", p->to);
  print_html(p->to, p->model->path);
  fprintf(p->to, "</h1>\n<p>%s, on %s with %zu thread%s, by Twite %s</p>\n<div class=tiles>\n",
          facts.format, facts.isa, facts.threads, plural(facts.threads), twite_version());
  char note[96];
  snprintf(note, sizeof note, "of %zu; fastest %ss", times->runs,
           describe_amount(times->min_ms / 1e3).text);
  write_tile(p->to, "Median run", times->median_ms / 1e3, "s", note);
  write_tile(p->to, "First result", times->first_result_ms / 1e3, "s", "from opening the file");
  snprintf(note, sizeof note, "at %.1f GMAC/s", rate_of(facts.multiplies, times->median_ms));
  write_tile(p->to, "Multiply-adds", (double)facts.multiplies, "", note);
  if (least_ms > 0 && cpu_ms > 0)
    fprintf(p->to,
            "<div>Share of the limit<b>%.0f%%</b><small>of the CPU's arithmetic</small></div>\n",
            100 * least_ms / cpu_ms);
  snprintf(note, sizeof note, "the weights are %sB",
           describe_amount((double)facts.weight_bytes).text);
  write_tile(p->to, "Arena", (double)facts.arena_bytes, "B", note);
  write_tile(p->to, "Peak memory", (double)times->peak_rss_bytes, "B", "of the whole process");
  fputs("</div>\n", p->to);
}

static void write_time_cells(FILE *to, double ms, double share, double longest_ms) {
  fprintf(to, "<td>%ss<td>%.1f%%<td class=bar><i style='width:%.1f%%'></i>",
          describe_amount(ms / 1e3).text, share * 100, longest_ms > 0 ? 100 * ms / longest_ms : 0);
}

static void write_operators(const page *p) {
  fputs(
      "<table><tr><th class=text>first operator<th>steps<th>time<th>share<th style='width:55%'>\n",
      p->to);
  for (size_t i = 0; i < p->groups.count; i++) {
    const step_group *group = &p->groups.list[i];
    fprintf(p->to, "<tr class=c%zu><td class=text><i class=key></i>", colour_of_group(i));
    print_html(p->to, group->name);
    fprintf(p->to, "<td>%zu", group->steps);
    write_time_cells(p->to, group->ms, group->share, p->groups.list[0].ms);
    fputc('\n', p->to);
  }
  fputs("</table>\n", p->to);
}

static void write_limit_cell(const page *p, const timed_step *t, double least_ms) {
  fputs("<td>", p->to);
  if (least_ms > 0 && t->ms > 0 && !is_delegated(&p->groups, &t->step))
    fprintf(p->to, "%.0f%%", 100 * least_ms / t->ms);
}

static void write_step(const page *p, size_t index, double longest_ms) {
  const timed_step *t = &p->times->steps[index];
  const twite_step *step = &t->step;
  fprintf(p->to, "<tr id=step%zu class=c%zu><td>%zu<td class=text><i class=key></i>%s", index,
          colour_of_step(&p->groups, step), index, step->op);
  if (step->nodes > 1) fprintf(p->to, " +%zu", step->nodes - 1);
  fprintf(p->to, "<td class='text%s'>", strcmp(step->kernel, "reference") == 0 ? " slow" : "");
  print_html(p->to, step->kernel);
  fputs("<td class=name title='", p->to);
  print_html(p->to, twite_tensor_name(step->output));
  fputs("'><bdi>", p->to); // A long name shows its end, which tells it from its neighbours.
  print_html(p->to, twite_tensor_name(step->output));
  fprintf(p->to, "</bdi><td class=text>%s", describe_tensor(step->output).text);
  write_time_cells(p->to, t->ms, t->share, longest_ms);
  write_limit_cell(p, t, arithmetic_ms(p, step));
  write_limit_cell(p, t, memory_ms(p, step));
  fputc('\n', p->to);
}

static void write_steps(const page *p) {
  fprintf(p->to,
          "<h2>Layers</h2>\n<p>The last two columns are shares of this CPU's limits, as measured "
          "with these threads: "
          "%.1f GMAC/s in float32, %.1f GMAC/s in 8 bits, and %.1f GB/s from memory. A step can "
          "pass 100%%: "
          "a cache is faster than memory, and Winograd's convolution multiplies less than is "
          "counted.</p>\n"
          "<table><tr><th>step<th class=text>operator<th class=text>kernel<th class=text>output<th "
          "class=text>shape"
          "<th>time<th>share<th><th>arithmetic<th>memory\n",
          p->most->floats, p->most->integers, p->most->bytes);
  double longest_ms = 0;
  for (size_t i = 0; i < p->times->step_count; i++)
    longest_ms = fmax(longest_ms, p->times->steps[i].ms);
  for (size_t i = 0; i < p->times->step_count; i++) write_step(p, i, longest_ms);
  fputs("</table>\n", p->to);
}

static void write_page(const page *p) {
  fputs("<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n<meta name=viewport "
        "content='width=device-width'>\n<title>",
        p->to);
  print_html(p->to, p->model->path);
  fprintf(p->to, "</title>\n<style>\n%s</style>\n", style);
  write_summary(p);
  fputs("<h2>Time</h2>\n<p>Each step's mean time in a run. A step is one or more nodes that run as "
        "one. Point at a bar for its name, or click for its row.</p>\n",
        p->to);
  draw_times(p->to, p->times, &p->groups);
  write_operators(p);
  fputs("<h2>Memory plan</h2>\n<p>Where each tensor lies in the arena, and for which steps. Pale "
        "boxes are kernels' scratch. "
        "Inputs lie outside it, and tensors inside a step need no room.</p>\n",
        p->to);
  draw_memory(p->to, p->model, p->times, &p->groups);
  if (p->model->delegate) {
    fputs("<h2>Partitions</h2>\n<pre>", p->to);
    print_placement(p->to, print_html, p->model);
    fputs("</pre>\n", p->to);
  }
  write_steps(p);
}

bool write_report(const char *path, const runner *model, const timing *times, const limits *most) {
  draft file;
  const page p = {draft_begin(&file), model, times, most, group_steps(model, times)};
  write_page(&p);
  free(p.groups.list);
  return draft_save(&file, path);
}
