// The plainest form of `twite run`, on the packed module, so that the same cases can be run:
//
//     node run.js run MODEL --out-dir DIR [-i FILE.npy]...
import { readFileSync, writeFileSync } from "node:fs";
import { Model } from "./installed.js";

const TYPES = [
  ["float16", "f2", Uint16Array],
  ["float32", "f4", Float32Array],
  ["float64", "f8", Float64Array],
  ["complex64", "c8", Float32Array],
  ["bool", "b1", Uint8Array],
  ["int8", "i1", Int8Array],
  ["int16", "i2", Int16Array],
  ["int32", "i4", Int32Array],
  ["int64", "i8", BigInt64Array],
  ["uint8", "u1", Uint8Array],
  ["uint16", "u2", Uint16Array],
  ["uint32", "u4", Uint32Array],
  ["uint64", "u8", BigUint64Array],
];

function readArray(path) {
  const file = readFileSync(path);
  const start = 10 + file.readUInt16LE(8);
  const [, code, sizes] = /'.(\w\d+)'.*False.*\((.*)\)/.exec(file.toString("latin1", 10, start));
  const [, , Numbers] = TYPES.find((type) => type[1] === code);
  const data = new Numbers(new Uint8Array(file.subarray(start)).buffer);
  return { data, shape: (sizes.match(/\d+/g) ?? []).map(Number) };
}

function writeArray(path, { type, shape, data }) {
  const [, code] = TYPES.find(([name]) => name === type);
  const sizes = shape.map((size) => `${size},`).join("");
  const header = `{'descr': '<${code}', 'fortran_order': False, 'shape': (${sizes})}`;
  const start = Buffer.from(`\x93NUMPY\x01\x00\xF6\x00${header.padEnd(245)}\n`, "latin1");
  writeFileSync(path, Buffer.concat([start, new Uint8Array(data.buffer)]));
}

const [, path, , folder, ...rest] = process.argv.slice(2);
const model = await Model.open(readFileSync(path));
const inputs = rest.filter((_, i) => rest[i - 1] === "-i").map(readArray);
for (const [i, output] of model.createSession().run(inputs).entries()) {
  writeArray(`${folder}/out${i}.npy`, output);
}
