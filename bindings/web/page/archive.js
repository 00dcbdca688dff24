// The zip archive at the end of a TFLite model with metadata, which holds its labels.

const [END, END_BYTES, ENTRY_BYTES, HEADER_BYTES] = [0x06054b50, 22, 46, 30];
const MOST_BYTES = 1 << 24;

/**
 * @param {Blob} packed
 * @returns {Promise<Blob>}
 */
async function inflate(packed) {
  const unpack = new /** @type {any} */ (globalThis).DecompressionStream("deflate-raw");
  const reader = /** @type {any} */ (packed.stream()).pipeThrough(unpack).getReader();
  const pieces = [];
  for (let size = 0; size <= MOST_BYTES; ) {
    const { done, value } = await reader.read();
    if (done) return new Blob(pieces);
    pieces.push(value);
    size += value.length;
  }
  throw new RangeError("the file is too large");
}

/**
 * One file's text. It throws if the archive is damaged or lacks the file.
 * @param {ArrayBuffer} model
 * @param {string} name
 */
export async function packedText(model, name) {
  const view = new DataView(model);
  const u16 = (/** @type {number} */ at) => view.getUint16(at, true);
  const u32 = (/** @type {number} */ at) => view.getUint32(at, true);
  let end = model.byteLength - END_BYTES;
  while (u32(end) !== END) end--;
  let entry = end - u32(end + 12);
  const origin = entry - u32(end + 16); // What the archive's offsets count from.
  for (; entry < end; entry += ENTRY_BYTES + u16(entry + 28) + u16(entry + 30) + u16(entry + 32)) {
    const own = new Uint8Array(model, entry + ENTRY_BYTES, u16(entry + 28));
    if (new TextDecoder().decode(own) !== name) continue;
    const header = origin + u32(entry + 42);
    const start = header + HEADER_BYTES + u16(header + 26) + u16(header + 28);
    const content = new Blob([new Uint8Array(model, start, u32(entry + 20))]);
    return (u16(entry + 10) ? await inflate(content) : content).text();
  }
  throw new RangeError("the archive has no such file");
}
