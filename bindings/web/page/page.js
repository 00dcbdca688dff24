// Gathers the files that are chosen or dropped, and hands them to a worker.
import { inUnits, part, showOutcome, showPicture, showState, showTimes } from "./view.js";

/** @type {Record<string, import("./worker.js").Job["scaling"]>} */
const SCALINGS = {
  automatic: {},
  unit: { std: 255 },
  signed: { mean: 127.5, std: 127.5 },
  bytes: { std: 1 },
  imagenet: { mean: [123.675, 116.28, 103.53], std: [58.395, 57.12, 57.375] },
};
const LONGEST_SIDE = 4096; // Some browsers have no larger canvas.

/** @type {Partial<import("./worker.js").Job>} */
const chosen = {};
/** @type {Worker | undefined} */
let worker;
let areLabelsTheDemos = false;
const scaling = /** @type {HTMLSelectElement} */ (part("scaling"));

/** @param {File} model */
const sizeOf = (model) => inUnits(model.size, ["bytes", "kB", "MB", "GB"]);

// Each run has a new worker, so one that takes long is simply ended.
function run() {
  const { model } = chosen;
  if (!model) return;
  worker?.terminate();
  showState("busy");
  worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
  worker.onerror = () => showState("failed", "This browser cannot run the page's worker.");
  worker.onmessage = (/** @type {MessageEvent<import("./worker.js").Report>} */ { data }) => {
    if (data.outcome) {
      const { format, inputs } = data.outcome;
      part("model-hint").textContent = [format, sizeOf(model), ...inputs.slice(0, 3)].join(" · ");
      showOutcome(data.outcome);
      return showState("timing");
    }
    if (data.times) showTimes(data.times);
    showState(data.times ? "done" : "failed", data.problem);
    worker?.terminate();
  };
  worker.postMessage({ ...chosen, scaling: SCALINGS[scaling.value] });
}

/** @param {File} file */
async function takePicture(file) {
  const picture = await createImageBitmap(file).catch(() => {
    throw new Error(`${file.name}: this browser cannot read it as a picture`);
  });
  const scale = Math.min(1, LONGEST_SIDE / Math.max(picture.width, picture.height));
  const [width, height] = [picture.width, picture.height].map((side) => Math.ceil(side * scale));
  const context = Object.assign(document.createElement("canvas"), { width, height }).getContext(
    "2d",
  );
  context?.drawImage(picture, 0, 0, width, height);
  chosen.picture = context?.getImageData(0, 0, width, height);
  part("picture-name").textContent = file.name;
  showPicture(picture);
}

/** @param {File | undefined} file */
function takeLabels(file) {
  chosen.labels = file;
  areLabelsTheDemos = false;
  part("labels-name").textContent = file?.name ?? "The model's own, if it has any";
}

/** @param {File[]} files A model, and any external data. */
function takeModel(files) {
  const model = files.find(({ name }) => /\.(tflite|onnx|ort|circle|ms)$/i.test(name)) ?? files[0];
  chosen.model = model;
  chosen.others = files.filter((file) => file !== model);
  part("model-name").textContent = model.name;
  part("model-hint").textContent = sizeOf(model);
  if (areLabelsTheDemos) takeLabels(undefined);
}

/** @param {{models?: File[], picture?: File, labels?: File}} files */
async function take({ models = [], picture, labels }) {
  worker?.terminate();
  showState("busy");
  if (models.length) takeModel(models);
  if (labels) takeLabels(labels);
  if (picture) await takePicture(picture);
  run();
}

async function takeDemo() {
  const fetched = ["fashion.tflite", "picture.png", "labels.txt"].map(async (name) => {
    const response = await fetch(`demo/${name}`);
    if (!response.ok) throw new Error(`The demo's ${name} cannot be loaded.`);
    return new File([await response.blob()], name);
  });
  const [model, picture, labels] = await Promise.all(fetched);
  scaling.value = "automatic";
  await take({ models: [model], picture, labels });
  areLabelsTheDemos = true;
}

/** @param {Error} error */
const fail = (error) => showState("failed", error.message);

for (const id of ["model", "picture", "labels"]) {
  const input = /** @type {HTMLInputElement} */ (part(id));
  input.addEventListener("change", () => {
    const files = [...(input.files ?? [])];
    input.value = ""; // So that the same file can be chosen again.
    if (files.length) take(id === "model" ? { models: files } : { [id]: files[0] }).catch(fail);
  });
}
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dragging");
  const files = [...(event.dataTransfer?.files ?? [])];
  const picture = files.find(({ type }) => type.startsWith("image/"));
  const labels = files.find(({ type }) => type === "text/plain");
  const models = files.filter(({ type }) => !type.startsWith("image/") && type !== "text/plain");
  if (files.length) take({ models, picture, labels }).catch(fail);
});
scaling.addEventListener("change", run);
part("demo").addEventListener("click", () => takeDemo().catch(fail));
takeDemo().catch(fail);
