// Draws the results. Whatever comes from a model or a file is only ever set as text.

/** @param {string} id */
export const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

const COLOURS = 6; // The last is for all the rest.

/**
 * @param {string} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
function make(tag, className, ...children) {
  const element = Object.assign(document.createElement(tag), { className });
  element.append(...children);
  return element;
}

/**
 * @param {HTMLElement} element
 * @param {number} index
 */
function coloured(element, index) {
  element.dataset.colour = `${Math.min(index, COLOURS - 1)}`;
  return element;
}

/** @param {number} share */
const percent = (share) => `${100 * Math.min(Math.max(share || 0, 0), 1)}%`;

/** @param {number} share */
function bar(share) {
  const fill = make("span", "fill");
  fill.style.width = percent(share);
  return make("span", "track", fill);
}

/**
 * Three digits, in the largest unit that suits. Each unit is a thousand of the one before.
 * @param {number} value
 * @param {string[]} units
 */
export function inUnits(value, units) {
  const power = Math.min(Math.max(Math.floor(Math.log10(value * 1.0005) / 3), 0), units.length - 1);
  const scaled = value / 1000 ** power;
  return `${Number(scaled < 1 ? scaled.toFixed(2) : scaled.toPrecision(3))} ${units[power]}`.trim();
}

/** @param {number} milliseconds */
const duration = (milliseconds) => inUnits(milliseconds * 1000, ["µs", "ms", "s"]);

/** @param {ImageBitmap} picture */
export function showPicture(picture) {
  const canvas = /** @type {HTMLCanvasElement} */ (part("preview"));
  const { width, height } = picture;
  const scale = Math.min(1, 640 / Math.max(width, height));
  canvas.width = Math.ceil(width * scale);
  canvas.height = Math.ceil(height * scale);
  canvas.getContext("2d")?.drawImage(picture, 0, 0, canvas.width, canvas.height);
  canvas.style.width = `${Math.min(20, (11 * width) / height)}rem`;
  canvas.classList.toggle("small", width < 128);
  part("picture-hint").textContent = `${width}×${height}`;
}

/** @param {number[]} box */
function outline([top, left, bottom, right]) {
  const element = make("span", "box");
  element.style.inset = [top, 1 - right, 1 - bottom, left].map(percent).join(" ");
  return element;
}

/** @param {import("./worker.js").Outcome} outcome */
export function showOutcome({ answers, notes }) {
  const found = answers[0]?.findings ?? [];
  const parts = answers.length === 1 && found.length ? [make("p", "best", found[0].label)] : [];
  for (const { name, shape, findings = [], summary } of answers) {
    if (!parts[0]?.matches(".best"))
      parts.push(make("h3", "", name, " ", make("span", "hint", shape)));
    if (summary) parts.push(make("p", "hint", summary));
    findings.forEach(({ label, score, share, box }, i) => {
      const figure = score === share ? `${(100 * score).toFixed(1)}%` : score.toPrecision(3);
      const row = make(
        "div",
        "score",
        make("span", "label", label),
        bar(share),
        make("span", "number", figure),
      );
      parts.push(box ? coloured(row, i) : row);
    });
  }
  part("answer").replaceChildren(...parts);
  part("boxes").replaceChildren(
    ...found.flatMap(({ box }, i) => (box ? coloured(outline(box), i) : [])),
  );
  part("note").textContent = notes.join(" ");
}

/** @param {import("./worker.js").Times} times */
export function showTimes({ open, run, multiplies, layers }) {
  part("run-time").textContent = duration(run);
  part("open-time").textContent = duration(open);
  part("multiplies").textContent = inUnits(multiplies, ["", "k", "M", "G", "T"]);

  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { operator, milliseconds } of layers)
    sums.set(operator, (sums.get(operator) ?? 0) + milliseconds);
  const kinds = [...sums].sort((a, b) => b[1] - a[1]);
  const timeIn = (/** @type {[string, number][]} */ some) =>
    some.reduce((sum, kind) => sum + kind[1], 0);
  const total = timeIn(kinds) || 1;
  const longest = layers.reduce((most, layer) => Math.max(most, layer.milliseconds), 0);
  const named = kinds.slice(0, COLOURS - 1);
  if (kinds.length > named.length) named.push(["others", timeIn(kinds.slice(named.length))]);
  part("legend").replaceChildren(
    ...named.map(([kind, time], i) =>
      coloured(make("li", "", `${kind} ${Math.round((100 * time) / total)}%`), i),
    ),
  );

  part("layer-count").textContent = `${layers.length} in all`;
  part("strip").replaceChildren();
  part("layers").replaceChildren();
  layers.forEach(({ operator, nodes, name, shape, milliseconds }, i) => {
    const colour = kinds.findIndex(([kind]) => kind === operator);
    const piece = coloured(make("span", ""), colour);
    piece.style.width = percent(milliseconds / total);
    part("strip").append(piece);
    const row = make(
      "tr",
      "",
      make("td", "number", `${i + 1}`),
      make("td", "", operator, make("span", "hint", nodes > 1 ? ` and ${nodes - 1} more` : "")),
      make("td", "wide", shape),
      make("td", "number", duration(milliseconds)),
      make("td", "", bar(milliseconds / longest)),
    );
    row.title = name;
    part("layers").append(coloured(row, colour));
  });
}

/**
 * @param {"busy" | "timing" | "done" | "failed"} state
 * @param {string} [problem]
 */
export function showState(state, problem = "") {
  part("results").dataset.state = state;
  part("status").textContent = { busy: "Running…", timing: "Timing…", done: "", failed: "" }[state];
  part("problem").textContent = problem;
  part("problem").hidden = !problem;
  if (state === "busy") part("boxes").replaceChildren();
}
