// Twite for browsers, workers and Node. The types in the comments become twite.d.ts.

/**
 * @typedef {Float32Array | Float64Array | Int8Array | Uint8Array | Uint8ClampedArray | Int16Array |
 *   Uint16Array | Int32Array | Uint32Array | BigInt64Array | BigUint64Array} NumberArray
 * @typedef {NumberArray | string[]} Data
 * @typedef {ArrayBuffer | ArrayBufferView} Bytes
 */

/**
 * Real value = scale × (stored value − zero point), with one of each or one for each index of `axis`.
 * @typedef {object} Quantization
 * @property {Float32Array} scales
 * @property {Int32Array} zeroPoints
 * @property {number} axis
 */

/**
 * @typedef {object} TensorInfo
 * @property {string} name
 * @property {string} type "float32", "int8" and so on, as NumPy names them.
 * @property {number[]} shape
 * @property {boolean[]} free For each axis, whether the file leaves its size open.
 * @property {Quantization | null} quantization
 * @property {boolean} isPicture Whether its shape is that of one picture.
 */

/** @typedef {TensorInfo & {data: Data}} Tensor A copy, which outlives its session. */
/** @typedef {Data | {data: Data, shape: readonly number[]}} Input */

/**
 * @typedef {object} Signature An entry point of a model.
 * @property {string} name
 * @property {TensorInfo[]} inputs
 * @property {(TensorInfo & {labelsFile: string | null})[]} outputs `labelsFile` names a file in
 *   the zip archive at the model's end.
 */

/**
 * @typedef {object} Step One kernel's share of a run.
 * @property {string} operator Its first.
 * @property {string} kernel
 * @property {number} nodes How many it runs as one.
 * @property {TensorInfo} output
 * @property {number} multiplies In one run.
 * @property {number} milliseconds Summed over the runs, if the session profiles.
 */

/**
 * @typedef {object} ModelOptions
 * @property {number} [memoryLimit] Bytes for the model and all its sessions together.
 * @property {boolean} [resizable] Lets inputs change the dimensions that an ONNX file fixes.
 * @property {Record<string, Bytes>} [externalData] An ONNX model's other files, by name.
 */

const CODES = /** @type {const} */ ([
  "invalid",
  "unsupported",
  "limit",
  "no-memory",
  "system",
  "cancelled",
]);

/** Every failure of a model or session. Its message may quote any text from the model. */
export class TwiteError extends Error {
  /**
   * @param {(typeof CODES)[number]} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "TwiteError";
    this.code = code;
  }
}

/** @param {string} message */
const invalid = (message) => new TwiteError("invalid", message);

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

// The 16-bit floats are given as their bits, and the types that are not here as their bytes.
const ARRAYS = new Map(
  Object.entries({
    float32: Float32Array,
    float64: Float64Array,
    complex64: Float32Array,
    float16: Uint16Array,
    bfloat16: Uint16Array,
    int8: Int8Array,
    int16: Int16Array,
    uint16: Uint16Array,
    int32: Int32Array,
    uint32: Uint32Array,
    int64: BigInt64Array,
    uint64: BigUint64Array,
  }),
);

/** @param {string} type */
const arrayFor = (type) => ARRAYS.get(type) ?? Uint8Array;

/**
 * "Float32Array" and so on. Unlike instanceof, it holds for arrays from other frames.
 * @param {unknown} value
 */
const kindOf = (value) =>
  Object.prototype.toString.call(value).slice("[object ".length, -1).replace("Clamped", "");

/**
 * @param {unknown} value
 * @param {string} what
 */
function bytesOf(value, what) {
  if (kindOf(value).endsWith("ArrayBuffer")) return new Uint8Array(/** @type {any} */ (value));
  if (!ArrayBuffer.isView(value)) throw invalid(`${what} must be bytes, not ${kindOf(value)}`);
  if (!value.byteLength) return new Uint8Array(); // Its buffer may have been transferred.
  return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
}

/** @param {any} value */
const isCount = (value) => Number.isSafeInteger(value) && value >= 0;

/** @param {readonly number[]} shape */
const elementsIn = (shape) => shape.reduce((product, size) => product * size, 1);

// ---- The WebAssembly module

/** @type {Promise<WebAssembly.Module> | undefined} */
let compiled;

/** @param {URL | string | Bytes | WebAssembly.Module} source */
async function compile(source) {
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source !== "string" && !(source instanceof URL)) {
    return WebAssembly.compile(bytesOf(source, "the module"));
  }
  if (source instanceof URL && source.protocol === "file:") {
    const files = "node:fs/promises"; // In a variable, so that bundlers leave it alone.
    const { readFile } = await import(/* webpackIgnore: true */ /* @vite-ignore */ files);
    return WebAssembly.compile(await readFile(source));
  }
  const response = await fetch(source);
  if (!response.ok) throw new TwiteError("system", `${source}: status ${response.status}`);
  return WebAssembly.compile(await response.arrayBuffer());
}

/**
 * Compiles twite.wasm. The first Model.open does that by itself, from beside this script.
 * @param {URL | string | Bytes | WebAssembly.Module} [source]
 * @returns {Promise<void>}
 */
export async function load(source = new URL("twite.wasm", import.meta.url)) {
  const attempt = compile(source);
  compiled = attempt;
  try {
    await attempt;
  } catch (error) {
    if (compiled === attempt) compiled = undefined;
    throw error;
  }
}

const [SIGNATURE, INPUT, OUTPUT] = [0, 1, 2]; // For web_find.

// An instance of the module. Its memory never shrinks, so each model has one, and all that memory
// goes with the model.
class Instance {
  /** @type {Record<string, (...values: (number | boolean)[]) => number>} */
  c = {};
  memory = new WebAssembly.Memory({ initial: 0 });
  error = 0;
  /** @type {number[]} What the call in progress has put into the memory. */
  #loans = [];
  /** @type {Error | undefined} */
  #trap;

  static async create() {
    if (!compiled) await load();
    const module = await /** @type {Promise<WebAssembly.Module>} */ (compiled);
    const self = new Instance();
    try {
      const { exports } = await WebAssembly.instantiate(module, self.#imports(module));
      self.c = /** @type {any} */ (exports);
      self.memory = /** @type {WebAssembly.Memory} */ (exports.memory);
    } catch (error) {
      throw error instanceof RangeError ? new TwiteError("no-memory", error.message) : error;
    }
    self.c._initialize();
    self.error = self.c.web_error();
    return self;
  }

  /** @param {WebAssembly.Module} module */
  #imports(module) {
    const NOT_SUPPORTED = 52;
    /** @type {Record<string, (...values: any[]) => number>} */
    const calls = {};
    // The C library's printf also names the calls that write files.
    for (const { name } of WebAssembly.Module.imports(module)) calls[name] = () => NOT_SUPPORTED;
    calls.clock_time_get = (_clock, _precision, at) => {
      const nanoseconds = BigInt(Math.round(performance.now() * 1e6));
      new DataView(this.memory.buffer).setBigUint64(at, nanoseconds, true);
      return 0;
    };
    calls.random_get = (at, size) => {
      const bytes = new Uint8Array(this.memory.buffer, at, size);
      bytes.set(bytes.map(() => Math.random() * 256)); // They only seed random operators.
      return 0;
    };
    return { wasi_snapshot_preview1: calls };
  }

  /**
   * Everything is done inside this, which frees what the work has lent.
   * @template T
   * @param {() => T} work
   */
  call(work) {
    if (this.#trap) throw this.#trap;
    const first = this.#loans.length;
    try {
      return work();
    } catch (error) {
      // After a trap, or once the stack has run out, the C code's state is unknown.
      if (error instanceof WebAssembly.RuntimeError || /call stack|recursion/.test(`${error}`)) {
        if (error instanceof TwiteError) throw error;
        this.#trap = new TwiteError("limit", `the model can no longer be used, after ${error}`);
        throw this.#trap;
      }
      throw error instanceof RangeError ? new TwiteError("no-memory", error.message) : error;
    } finally {
      for (const at of this.#loans.splice(first)) if (!this.#trap) this.c.web_free(at);
    }
  }

  /**
   * Throws for a failure, and otherwise gives the call's results.
   * @param {number} status
   */
  check(status) {
    if (status) throw new TwiteError(CODES[status - 1], this.text(this.c.web_message()));
    return this.results();
  }

  results() {
    return [...new Float64Array(this.memory.buffer, this.c.web_results(), 8)];
  }

  /** @param {number} size */
  allocate(size) {
    return this.check(this.c.web_allocate(size))[0];
  }

  /**
   * Copies bytes in, with a zero after them, for as long as the instance lives.
   * @param {Uint8Array} bytes
   */
  keep(bytes) {
    const at = this.allocate(bytes.length);
    const all = new Uint8Array(this.memory.buffer);
    all.set(bytes, at);
    all[at + bytes.length] = 0;
    return at;
  }

  /**
   * The same, until the call in progress ends.
   * @param {ArrayBufferView | string} value
   */
  lend(value) {
    const array = typeof value === "string" ? encoder.encode(value) : value;
    const at = this.keep(bytesOf(array, "the data"));
    this.#loans.push(at);
    return at;
  }

  /**
   * @param {number} at
   * @param {number} size
   */
  copy(at, size) {
    return this.memory.buffer.slice(at, at + size);
  }

  /**
   * @param {number} at
   * @param {number} [size] By default, up to a zero byte.
   */
  text(at, size = new Uint8Array(this.memory.buffer, at).indexOf(0)) {
    return decoder.decode(this.copy(at, size));
  }

  /**
   * @param {number} tensor
   * @returns {TensorInfo}
   */
  describe(tensor) {
    const { c } = this;
    const dims = this.copy(c.twite_tensor_dims(tensor), 8 * c.twite_tensor_rank(tensor));
    const shape = Array.from(new BigInt64Array(dims), Number);
    c.web_describe(tensor);
    const [count, scales, zeroPoints, axis, isPicture] = this.results();
    const quantization = {
      scales: new Float32Array(this.copy(scales, 4 * count)),
      zeroPoints: new Int32Array(this.copy(zeroPoints, 4 * count)),
      axis,
    };
    return {
      name: this.text(c.twite_tensor_name(tensor)),
      type: this.text(c.twite_type_name(c.twite_tensor_type(tensor))),
      shape,
      free: shape.map((_, i) => Boolean(c.twite_tensor_dim_is_free(tensor, i))),
      quantization: count ? quantization : null,
      isPicture: Boolean(isPicture),
    };
  }

  /**
   * @param {number} model
   * @param {number} kind
   * @param {number} signature
   * @param {string | number} key A name or an index.
   * @param {number} count
   */
  find(model, kind, signature, key, count) {
    if (typeof key === "string") {
      return this.check(this.c.web_find(model, kind, signature, this.lend(key)))[0];
    }
    if (isCount(key) && key < count) return key;
    throw invalid(`there is no ${["signature", "input", "output"][kind]} ${String(key)}`);
  }
}

// ---- Models

/** The packed weights of a TFLite, ONNX, Circle or MindSpore Lite file. */
export class Model {
  /** @type {Instance | undefined} */
  #instance;
  #model;

  /**
   * The file's content tells its format. The bytes are copied.
   * @param {Bytes} file
   * @param {ModelOptions} [options]
   */
  static async open(file, options = {}) {
    const { memoryLimit = 0, resizable = false, externalData = {} } = options;
    const bytes = bytesOf(file, "a model");
    if (!isCount(memoryLimit)) throw invalid("memoryLimit must be a whole number of bytes");
    const it = await Instance.create();
    return it.call(() => {
      const others = Object.entries(externalData).flatMap(([name, value]) => {
        const content = bytesOf(value, name);
        return [it.lend(name), it.keep(content), content.length];
      });
      const list = it.lend(Uint32Array.of(...others, 0));
      const limit = Math.min(memoryLimit, 2 ** 31 - 1);
      const status = it.c.web_open(it.keep(bytes), bytes.length, limit, Boolean(resizable), list);
      return new Model(it, it.check(status)[0]);
    });
  }

  /**
   * @private
   * @param {Instance} it
   * @param {number} model
   */
  constructor(it, model) {
    const { c } = it;
    this.#instance = it;
    this.#model = model;
    /** "tflite", "circle", "onnx" or "ms". */
    this.format = it.text(c.twite_model_format(model));
    /** @type {Signature[]} The first is the main graph. */
    this.signatures = Array.from({ length: c.twite_model_signature_count(model) }, (_, s) => ({
      name: it.text(c.twite_model_signature_name(model, s)),
      inputs: Array.from({ length: c.twite_model_input_count(model, s) }, (_, i) =>
        it.describe(c.twite_model_input(model, s, i)),
      ),
      outputs: Array.from({ length: c.twite_model_output_count(model, s) }, (_, i) => {
        const file = c.web_labels_file(model, s, i);
        const labelsFile = file ? it.text(file) : null;
        return { ...it.describe(c.twite_model_output(model, s, i)), labelsFile };
      }),
    }));
    this.inputs = this.signatures[0].inputs;
    this.outputs = this.signatures[0].outputs;
  }

  /**
   * @param {{signature?: string | number, profile?: boolean}} [options]
   * @returns {Session}
   */
  createSession(options = {}) {
    const { signature = 0, profile = false } = options;
    const it = this.#instance;
    const model = this.#model;
    if (!it) throw invalid("the model is closed");
    return it.call(() => {
      const index = it.find(
        model,
        SIGNATURE,
        0,
        signature,
        it.c.twite_model_signature_count(model),
      );
      const [session] = it.check(it.c.web_create_session(model, index, Boolean(profile)));
      return new /** @type {any} */ (Session)(it, model, index, session);
    });
  }

  /** Lets its memory go, once its sessions are closed too. They work until then. */
  close() {
    this.#instance = undefined;
  }
}

// ---- Sessions

/** One use of a model: its inputs, outputs and state. Inputs start as zeros and survive a run. */
export class Session {
  /** @type {Instance | undefined} */
  #instance;
  #model;
  #signature;
  #session;

  /**
   * @private
   * @param {Instance} it
   * @param {number} model
   * @param {number} signature
   * @param {number} session
   */
  constructor(it, model, signature, session) {
    this.#instance = it;
    this.#model = model;
    this.#signature = signature;
    this.#session = session;
  }

  /**
   * @template T
   * @param {(it: Instance) => T} work
   */
  #call(work) {
    const it = this.#instance;
    if (!it) throw invalid("the session is closed");
    return it.call(() => work(it));
  }

  /**
   * @param {Instance} it
   * @param {string | number} key
   */
  #inputIndex(it, key) {
    const count = it.c.twite_model_input_count(this.#model, this.#signature);
    return it.find(this.#model, INPUT, this.#signature, key, count);
  }

  /**
   * @param {Instance} it
   * @param {string | number} key
   */
  #result(it, key) {
    const count = it.c.twite_model_output_count(this.#model, this.#signature);
    const index = it.find(this.#model, OUTPUT, this.#signature, key, count);
    const tensor = it.c.twite_session_output(this.#session, index);
    if (it.c.twite_tensor_data(tensor) || !it.c.twite_tensor_bytes(tensor)) return tensor;
    throw invalid(`output ${index} has no data: run the session first`);
  }

  /**
   * @param {Instance} it
   * @param {number} index
   * @param {readonly number[] | undefined} shape
   */
  #resize(it, index, shape) {
    if (shape === undefined) return;
    if (!Array.isArray(shape) || !Array.from(shape).every(isCount)) {
      throw invalid("a shape must be an array of whole numbers that are not negative");
    }
    const dims = BigInt64Array.from(shape, BigInt);
    it.check(
      it.c.twite_session_resize_input(this.#session, index, it.lend(dims), dims.length, it.error),
    );
  }

  /**
   * Copies in an array of the input's own type.
   * @param {string | number} key Its name or index.
   * @param {Data} data
   * @param {readonly number[]} [shape] By default it keeps the one that it has.
   */
  setInput(key, data, shape) {
    this.#call((it) => {
      const { c, error } = it;
      const index = this.#inputIndex(it, key);
      const { name, type } = it.describe(c.twite_session_input(this.#session, index));
      const areStrings =
        Array.isArray(data) && Array.from(data).every((x) => typeof x === "string");
      const wanted = type === "string" ? "array of strings" : arrayFor(type).name;
      if (type === "string" ? !areStrings : kindOf(data) !== wanted) {
        throw invalid(`input "${name}" is ${type}, and takes ${wanted}, not ${kindOf(data)}`);
      }
      this.#resize(it, index, shape);
      if (!Array.isArray(data)) {
        it.check(
          c.twite_session_set_input(this.#session, index, it.lend(data), data.byteLength, error),
        );
        return;
      }
      const texts = data.map((text) => encoder.encode(text));
      const starts = it.lend(Uint32Array.from(texts, (text) => it.lend(text)));
      const sizes = it.lend(Uint32Array.from(texts, (text) => text.length));
      it.check(
        c.twite_session_set_input_strings(this.#session, index, starts, sizes, texts.length, error),
      );
    });
  }

  /**
   * The same from real values, which are converted to the input's type, and quantised if it is.
   * @param {string | number} key
   * @param {Float32Array} values
   * @param {readonly number[]} [shape]
   */
  setFloats(key, values, shape) {
    this.#call((it) => {
      const index = this.#inputIndex(it, key);
      if (kindOf(values) !== "Float32Array") {
        throw invalid(`the values must be a Float32Array, not ${kindOf(values)}`);
      }
      this.#resize(it, index, shape);
      const at = it.lend(values);
      it.check(
        it.c.twite_session_set_input_floats(this.#session, index, at, values.length, it.error),
      );
    });
  }

  /**
   * Resizes a picture to the input, as `twite run` does. The model gets (byte − mean) / std, which
   * come from its metadata unless given. Without either, an 8-bit input gets the bytes and any
   * other byte / 255.
   * @param {string | number} key
   * @param {{data: Uint8ClampedArray | Uint8Array, width: number, height: number}} picture RGBA,
   *   as an ImageData is.
   * @param {{mean?: number | number[], std?: number | number[], bgr?: boolean}} [options]
   */
  setPicture(key, picture, options = {}) {
    const { mean, std, bgr = false } = options;
    this.#call((it) => {
      const index = this.#inputIndex(it, key);
      const { data, width, height } = picture ?? {};
      const isSized = isCount(width) && isCount(height) && width > 0 && height > 0;
      if (kindOf(data) !== "Uint8Array" || !isSized || data.length !== 4 * width * height) {
        throw invalid("a picture needs its width, its height, and four bytes for each pixel");
      }
      const numbers = [mean ?? 0, std ?? 1].map((x) => (Array.isArray(x) ? x : [x, x, x]));
      if (numbers.some((three) => three.length !== 3)) {
        throw invalid("mean and std must each be one number or three");
      }
      const given = (mean ?? std) === undefined ? 0 : it.lend(Float32Array.from(numbers.flat()));
      const input = [this.#session, index];
      it.check(it.c.web_set_picture(...input, it.lend(data), width, height, given, Boolean(bgr)));
    });
  }

  /**
   * Sets any inputs that are given, in order or by name, and runs. It blocks its thread.
   * @param {readonly Input[] | Record<string, Input>} [inputs]
   * @returns {Tensor[]} The outputs, in order.
   */
  run(inputs = []) {
    if (!["Array", "Object"].includes(kindOf(inputs))) {
      throw invalid(`the inputs must be in an array or an object, not a ${kindOf(inputs)}`);
    }
    for (const [key, input] of Array.isArray(inputs) ? inputs.entries() : Object.entries(inputs)) {
      if (kindOf(input) === "Object") this.setInput(key, input.data, input.shape);
      else this.setInput(key, input);
    }
    const length = this.#call((it) => {
      it.check(it.c.twite_session_run(this.#session, it.error));
      return it.c.twite_model_output_count(this.#model, this.#signature);
    });
    return Array.from({ length }, (_, index) => this.output(index));
  }

  /**
   * An output of the last run.
   * @param {string | number} key
   * @returns {Tensor}
   */
  output(key) {
    return this.#call((it) => {
      const tensor = this.#result(it, key);
      const info = it.describe(tensor);
      if (info.type !== "string") {
        const bytes = it.copy(it.c.twite_tensor_data(tensor), it.c.twite_tensor_bytes(tensor));
        return { ...info, data: new (arrayFor(info.type))(bytes) };
      }
      const data = Array.from({ length: elementsIn(info.shape) }, (_, i) => {
        it.c.web_string(tensor, i);
        const [at, size] = it.results();
        return it.text(at, size);
      });
      return { ...info, data };
    });
  }

  /**
   * Its real values, dequantised if it is quantised.
   * @param {string | number} key
   * @returns {Float32Array}
   */
  getFloats(key) {
    return this.#call((it) => {
      const tensor = this.#result(it, key);
      const count = elementsIn(it.describe(tensor).shape);
      const at = it.lend(new Float32Array(count));
      it.check(it.c.twite_tensor_get_floats(tensor, at, count, it.error));
      return new Float32Array(it.copy(at, 4 * count));
    });
  }

  /** @returns {Step[]} */
  steps() {
    return this.#call((it) => {
      const steps = [];
      while (it.c.web_step(this.#session, steps.length)) {
        const [operator, kernel, nodes, output, multiplies, nanoseconds] = it.results();
        steps.push({
          operator: it.text(operator),
          kernel: it.text(kernel),
          nodes,
          output: it.describe(output),
          multiplies,
          milliseconds: nanoseconds / 1e6,
        });
      }
      return steps;
    });
  }

  /** Returns a model's state to its first values. */
  reset() {
    this.#call((it) => it.check(it.c.twite_session_reset(this.#session, it.error)));
  }

  close() {
    const it = this.#instance;
    this.#instance = undefined;
    it?.call(() => it.c.twite_session_free(this.#session));
  }
}
