// Prints a model's least time in milliseconds, in WebAssembly: node time_model.js MODEL SECONDS
import { readFileSync } from "node:fs";
import { Model } from "../../build/web/package/twite.js";

const [path, seconds] = process.argv.slice(2);
const session = (await Model.open(readFileSync(path))).createSession();
let least = Infinity;
for (const end = performance.now() + 1000 * seconds; performance.now() < end; ) {
  const start = performance.now();
  session.run();
  least = Math.min(least, performance.now() - start);
}
console.log(least);
