// The JavaScript API, on the models that tests/binding_models.py wrote.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import test from "node:test";
import { Worker } from "node:worker_threads";
import { gzipSync } from "node:zlib";
import { load, Model, TwiteError } from "./installed.js";

const built = (name) => new URL(`../../build/web/${name}`, import.meta.url);
const read = (name) => readFileSync(built(`models/${name}`));
const start = async (name, options) => (await Model.open(read(name), options)).createSession();
const floats = (...values) => Float32Array.from(values);
const failure = (code, message) => ({ name: "TwiteError", code, message });
const BOOT = Uint8Array.of(0, 0, 0, 0, 0, 0, 0, 1, 0, 255);

test("the module is under 500 kB, gzipped", () => {
  assert.ok(gzipSync(readFileSync(built("twite.wasm")), { level: 9 }).length < 500_000);
});

test("the packages have the library's version", () => {
  const text = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), "utf8");
  const [, version] = /TWITE_VERSION "(.*)"/.exec(text("include/twite/twite.h"));
  assert.equal(JSON.parse(text("bindings/web/package.json")).version, version);
  assert.ok(text("bindings/java/pom.xml").includes(`<version>${version}</version>`));
});

test("a program imports the package by its name", () => {
  const script = 'import { Model } from "twite"; console.log(typeof Model.open);';
  const options = { cwd: built("app"), encoding: "utf8" };
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script], options);
  assert.equal(printed, "function\n");
});

test("a module that cannot be loaded is tried again", async () => {
  await assert.rejects(load(new Uint8Array(8)));
  await start("scaled.onnx");
});

test("it describes, runs and profiles the demo", async () => {
  const model = await Model.open(read("fashion.tflite"));
  const { name, type, shape, isPicture } = model.inputs[0];
  assert.deepEqual(
    [model.format, name, type, shape, isPicture],
    ["tflite", "picture", "uint8", [1, 28, 28, 1], true],
  );
  const session = model.createSession({ profile: true, signature: model.signatures[0].name });
  const [scores] = session.run([read("boot.bin")]);
  assert.deepEqual(scores.data, BOOT);
  assert.deepEqual(scores.quantization.scales, floats(1 / 256));
  assert.equal(session.getFloats(scores.name)[9], 255 / 256);
  const products = session.steps().filter((step) => step.multiplies);
  assert.equal(products.length, 4);
  assert.ok(products.every((step) => step.kernel !== "reference"));
});

test("it runs in a worker", async () => {
  const script = `
    const { parentPort, workerData: [url, file, pixels] } = require("node:worker_threads");
    import(url).then(async ({ Model }) => {
      parentPort.postMessage((await Model.open(file)).createSession().run([pixels])[0]);
    });`;
  const url = new URL("installed.js", import.meta.url).href;
  const workerData = [url, read("fashion.tflite"), read("boot.bin")];
  const [scores] = await once(new Worker(script, { eval: true, workerData }), "message");
  assert.deepEqual(scores.data, BOOT);
});

test("inputs take shapes, and outputs outlive the next run", async () => {
  const session = await start("scaled.onnx");
  const [first] = session.run({
    x: { data: floats(9, 1, 1, 1, 2, 2, 2).subarray(1), shape: [2, 3] },
  });
  session.setFloats("x", new Float32Array(3 << 20).fill(1), [1 << 20, 3]); // The memory grows.
  assert.equal(session.run()[0].data.at(-1), 3);
  assert.deepEqual([first.shape, first.data], [[2, 3], floats(1, 2, 3, 2, 4, 6)]);
  assert.equal(session.run([{ data: floats(), shape: [0, 3] }])[0].data.length, 0);
});

test("strings and 64-bit integers keep their values", async () => {
  for (const [name, data] of [
    ["strings.onnx", ["", "a\0b", "\uFEFF🐦"]],
    ["integers.onnx", BigInt64Array.of(-(2n ** 63n), 0n, 2n ** 53n + 1n)],
  ]) {
    assert.deepEqual((await start(name)).run([{ data, shape: [3] }])[0].data, data);
  }
  assert.match((await start("not-text.onnx")).run()[0].name, /^\uFFFD+!$/);
});

test("a picture is laid out and normalised", async () => {
  const session = await start("picture.onnx");
  const picture = {
    data: Uint8ClampedArray.of(10, 20, 30, 255, 50, 60, 70, 0),
    width: 2,
    height: 1,
  };
  session.setPicture(0, picture, { mean: 10, std: [1, 2, 4], bgr: true });
  session.run();
  assert.deepEqual(session.getFloats("__proto__"), floats(20, 60, 5, 25, 0, 10));
  assert.throws(
    () => session.setPicture(0, { ...picture, width: 3 }),
    failure("invalid", /four bytes/),
  );
  assert.throws(() => session.setPicture(0, null), failure("invalid", /four bytes/));
  assert.throws(
    () => session.setPicture(0, picture, { std: [1, 0, 1] }),
    failure("invalid", /channel 1/),
  );
});

test("a picture is averaged, and takes the model's own normalisation", async () => {
  const session = await start("normalised.onnx");
  const data = Uint8ClampedArray.of(10, 20, 30, 255, 50, 60, 70, 0);
  session.setPicture(0, { data, width: 2, height: 1 });
  session.run();
  assert.deepEqual(session.getFloats("y"), floats(40, 15, 10));
});

test("external data comes from the options", async () => {
  const session = await start("external.onnx", {
    externalData: { "weights.bin": read("weights.bin") },
  });
  assert.deepEqual(session.run([floats(1, 1, 1)])[0].data, floats(1, 2, 3));
  await assert.rejects(start("external.onnx"), failure("system", /weights.bin.*externalData/));
});

test("reset restores the state", async () => {
  const session = await start("noise.onnx");
  const first = session.run();
  assert.notDeepEqual(session.run(), first);
  session.reset();
  assert.deepEqual(session.run(), first);
});

test("wrong types and sizes are refused", async () => {
  const session = await start("fixed.onnx");
  const moved = floats(1, 2, 3);
  structuredClone(moved, { transfer: [moved.buffer] });
  for (const [call, message] of [
    [() => session.output(0), /run the session first/],
    [
      () => session.run([Int32Array.of(1, 2, 3)]),
      /"x" is float32, and takes Float32Array, not Int32Array/,
    ],
    [() => session.run([[1, 2, 3]]), /not Array/],
    [() => session.run([null]), /not Null/],
    [() => session.run(floats(1, 2, 3)), /in an array or an object/],
    [() => session.run([floats(1, 2)]), /12 bytes/],
    [() => session.run([moved]), /12 bytes/],
    [() => session.run({ absent: floats(1, 2, 3) }), /absent/],
    [() => session.setInput(1, floats(1, 2, 3)), /no input 1/],
    [() => session.setInput(2 ** 32, floats(1, 2, 3)), /no input 4294967296/],
    [() => session.setInput(0, floats(1, 2, 3), [0.5, 6]), /whole numbers/],
    [() => session.setInput(0, new Float32Array(6), [2, 3]), /resizable/],
    [() => session.setInput(0, floats(1), new Array(100).fill(1)), /rank|dimensions/],
    [() => session.setFloats(0, Float64Array.of(1, 2, 3)), /Float32Array/],
    [() => session.getFloats(-1), /no output -1/],
  ]) {
    assert.throws(call, { name: "TwiteError", message });
  }
  assert.deepEqual(session.run([floats(1, 1, 1)])[0].data, floats(1, 2, 3));
  (await start("fixed.onnx", { resizable: true })).setInput(0, new Float32Array(6), [2, 3]);
});

test("damaged models are refused, and none traps", async () => {
  await assert.rejects(Model.open("model.onnx"), failure("invalid", /must be bytes/));
  await assert.rejects(Model.open(new ArrayBuffer(0)), failure("invalid", /empty/));
  await assert.rejects(start("unknown.onnx"), failure("unsupported", /<b>名<\/b>/));
  await assert.rejects(Model.open(read("fashion.tflite").subarray(0, 20000)), TwiteError);
  let state = 1;
  const random = () => {
    state = (state * 48271) % 0x7fffffff;
    return state;
  };
  let refusals = 0;
  for (let turn = 0; turn < 300; turn++) {
    const file = read("fashion.tflite");
    for (let i = 0; i < 20; i++) file[random() % file.length] = random();
    try {
      (await Model.open(file, { memoryLimit: 16 << 20 })).createSession().run();
    } catch (error) {
      assert.ok(error instanceof TwiteError && !/no longer/.test(error.message), error);
      refusals++;
    }
  }
  assert.ok(refusals > 0);
});

test("lack of memory is an exception, and the session goes on", async () => {
  await assert.rejects(
    start("fashion.tflite", { memoryLimit: 100 }),
    failure("no-memory", /memory/),
  );
  // In the second case, another session holds half of the 2 GiB that the module may have.
  const rows = Math.floor(2 ** 30 / 12);
  for (const memoryLimit of [16 << 20, 0]) {
    const model = await Model.open(read("scaled.onnx"), { memoryLimit });
    const [other, session] = [model.createSession(), model.createSession()];
    if (!memoryLimit) assert.throws(() => other.setInput(0, floats(), [rows, 3]), /bytes/);
    assert.throws(() => session.setInput(0, floats(), [rows, 3]), failure("no-memory", /memory/));
    assert.deepEqual(
      session.run([{ data: floats(1, 1, 1), shape: [1, 3] }])[0].data,
      floats(1, 2, 3),
    );
  }
});

test("use after close is an exception", async () => {
  const model = await Model.open(read("fixed.onnx"));
  const session = model.createSession();
  model.close();
  model.close();
  assert.throws(() => model.createSession(), failure("invalid", /model is closed/));
  session.run();
  session.close();
  session.close();
  for (const name of ["run", "steps", "reset", "output", "getFloats", "setInput"]) {
    assert.throws(() => session[name](), failure("invalid", /session is closed/));
  }
});
