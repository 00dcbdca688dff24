// Opens, runs and times one model, off the page's thread. It posts the answer and then the times.
import { interpret, shapeOf } from "./answers.js";
import { packedText } from "./archive.js";
import { load, Model } from "./twite.js";

/**
 * @typedef {object} Job
 * @property {File} model
 * @property {File[]} others An ONNX model's external data.
 * @property {ImageData | undefined} picture
 * @property {File | undefined} labels
 * @property {{mean?: number | number[], std?: number | number[]}} scaling
 *
 * @typedef {{format: string, inputs: string[], answers: import("./answers.js").Answer[],
 *   notes: string[]}} Outcome
 * @typedef {{operator: string, nodes: number, name: string, shape: string,
 *   milliseconds: number}} Layer
 * @typedef {{open: number, run: number, multiplies: number, layers: Layer[]}} Times
 * @typedef {{outcome?: Outcome, times?: Times, problem?: string}} Report
 */

const [WARMING, MEASURING, BATCH] = [250, 500, 10]; // Milliseconds.

/** @param {Report} report */
const post = (report) => postMessage(report);

/**
 * Runs for at least that long, and gives the number of runs and the time of one.
 * @param {import("./twite.js").Session} session
 * @param {number} milliseconds
 */
function repeat(session, milliseconds) {
  const start = performance.now();
  let runs = 0;
  do {
    session.run();
    runs++;
  } while (performance.now() - start < milliseconds);
  return { runs, each: (performance.now() - start) / runs };
}

/**
 * The median of several batches, since a browser's clock is too coarse for one short run.
 * @param {import("./twite.js").Session} session
 */
function timeOf(session) {
  const times = [];
  for (const end = performance.now() + MEASURING; performance.now() < end; ) {
    times.push(repeat(session, BATCH).each);
  }
  return times.sort((a, b) => a - b)[times.length >> 1];
}

/** @param {string} text */
const linesOf = (text) =>
  text
    .trimEnd()
    .split(/\r\n?|\n/)
    .map((line) => line.trim());

/** @param {Job} job */
async function work({ model: file, others, picture, labels, scaling }) {
  await load();
  const bytes = await file.arrayBuffer();
  const contents = await Promise.all(others.map((other) => other.arrayBuffer()));
  const externalData = Object.fromEntries(others.map((other, i) => [other.name, contents[i]]));
  const began = performance.now();
  const model = await Model.open(bytes, { externalData });
  const open = performance.now() - began;

  const taker = picture ? model.inputs.findIndex((input) => input.isPicture) : -1;
  const start = (/** @type {boolean} */ profile) => {
    const session = model.createSession({ profile });
    if (picture && taker >= 0) session.setPicture(taker, picture, scaling);
    return session;
  };
  const notes = [];
  if (taker < 0) notes.push("The model takes no picture, so it was given zeros.");
  else if (model.inputs.length > 1) notes.push("Its other inputs were given zeros.");

  const session = start(false);
  const given = labels ? linesOf(await labels.text()) : undefined;
  const outputs = session.run().map(async (tensor, i) => {
    const { labelsFile } = model.outputs[i];
    const hasValues = tensor.type !== "string" && tensor.type !== "complex64";
    const values = hasValues ? session.getFloats(i) : new Float32Array();
    const packed = () => (labelsFile ? packedText(bytes, labelsFile).then(linesOf, () => []) : []);
    return { ...tensor, values, labels: given ?? (await packed()) };
  });
  const all = await Promise.all(outputs);
  const answers = interpret(all);
  if (
    given &&
    !answers[0]?.findings?.[0]?.box &&
    !all.some(({ values }) => values.length === given.length)
  ) {
    notes.push(`No output has ${given.length} classes, so the labels were not used.`);
  }
  if (answers.length > 1 && answers.length < all.length)
    notes.push(`These are the first of ${all.length} outputs.`);
  post({ outcome: { format: model.format, inputs: model.inputs.map(shapeOf), answers, notes } });

  repeat(session, WARMING); // The browser compiles the busy functions again, and better.
  const run = timeOf(session);
  session.close();
  const profiled = start(true);
  const { runs } = repeat(profiled, MEASURING);
  const steps = profiled.steps().filter((step) => step.kernel !== "view");
  const layers = steps.map(({ operator, nodes, output, milliseconds }) => ({
    operator,
    nodes,
    name: output.name,
    shape: shapeOf(output),
    milliseconds: milliseconds / runs,
  }));
  const multiplies = steps.reduce((sum, step) => sum + step.multiplies, 0);
  post({ times: { open, run, multiplies, layers } });
}

addEventListener("message", ({ data }) => {
  work(data).catch((error) => post({ problem: `${data.model.name}: ${error.message}` }));
});
