// Makes sense of a model's outputs: as detections, as classes, or else as plain numbers.

/**
 * @typedef {import("./twite.js").Tensor & {values: Float32Array, labels: string[]}} Output
 * @typedef {{label: string, score: number, share: number, box?: number[]}} Finding
 * @typedef {{name: string, shape: string, findings?: Finding[], summary?: string}} Answer
 */

const [MOST_CLASSES, MOST_DETECTIONS, LEAST_SCORE, MOST_OUTPUTS] = [5, 6, 0.4, 8];

/** @param {import("./twite.js").TensorInfo} tensor */
export const shapeOf = ({ type, shape }) => `${type} ${shape.join("×")}`.trim();

/**
 * @param {Output} output
 * @param {number} index
 */
const labelOf = ({ labels }, index) => labels[index] || `class ${index}`;

/**
 * The four outputs of TFLite's detection operator, in TensorFlow 1's order or TensorFlow 2's.
 * @param {Output[]} outputs
 * @returns {Answer | undefined}
 */
function asDetections(outputs) {
  for (const order of outputs.length === 4 ? ["0123", "1302"] : []) {
    const [boxes, classes, scores, count] = [...order].map((i) => outputs[Number(i)]);
    const most = boxes.shape[1];
    const shapes = [boxes, classes, scores, count].map((output) => output.shape).join(" ");
    if (shapes !== `1,${most},4 1,${most} 1,${most} 1`) continue;
    const findings = Array.from(scores.values.subarray(0, count.values[0]), (score, i) => ({
      label: labelOf(classes, classes.values[i]),
      score,
      share: score,
      box: [...boxes.values.subarray(4 * i, 4 * i + 4)],
    })).filter(({ score }) => score >= LEAST_SCORE);
    const summary = findings.length ? undefined : "Nothing was found.";
    return { name: "Detections", shape: "", findings: findings.slice(0, MOST_DETECTIONS), summary };
  }
}

/**
 * @param {Output} output
 * @returns {Finding[] | undefined}
 */
function asClasses(output) {
  const { values, shape, type, quantization } = output;
  const areScores = type.includes("float") || type.endsWith("int8") || quantization;
  if (!areScores || values.length < 2 || shape.filter((size) => size > 1).length !== 1) return;
  // Scores that are not probabilities are drawn by their softmax.
  const areShares = values.every((value) => value >= 0 && value <= 1.001);
  const best = [...values.keys()].sort((a, b) => values[b] - values[a]).slice(0, MOST_CLASSES);
  const weigh = (/** @type {number} */ value) => Math.exp(value - values[best[0]]);
  const total = values.reduce((sum, value) => sum + weigh(value), 0);
  const fitting = output.labels.length === values.length ? output : { ...output, labels: [] };
  return best.map((i) => ({
    label: labelOf(fitting, i),
    score: values[i],
    share: areShares ? values[i] : weigh(values[i]) / total,
  }));
}

/** @param {Output} output */
function summarise({ values, data }) {
  if (Array.isArray(data)) return data.slice(0, 8).join(", ").slice(0, 400);
  const short = (/** @type {number} */ value) => `${Number(value.toPrecision(4))}`;
  if (values.length <= 8) return Array.from(values, short).join(", ");
  const [least, most] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
  const mean = values.reduce((a, b) => a + b) / values.length;
  return `from ${short(least)} to ${short(most)}, mean ${short(mean)}`;
}

/**
 * @param {Output[]} outputs
 * @returns {Answer[]}
 */
export function interpret(outputs) {
  const detections = asDetections(outputs);
  if (detections) return [detections];
  return outputs.slice(0, MOST_OUTPUTS).map((output) => {
    const findings = asClasses(output);
    const summary = findings ? undefined : summarise(output);
    return { name: output.name, shape: shapeOf(output), findings, summary };
  });
}
