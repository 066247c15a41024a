// Reads the forms that report/packing.py writes.
"use strict";

/** The values of `packed`, with NaN for unknown. */
async function unpack(packed) {
  if (!packed) return null;
  const text = atob(packed.codes);
  const deflated = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) deflated[i] = text.charCodeAt(i);
  const stream = new Response(deflated).body.pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
  const values = new Float32Array(bytes.length / 2);
  for (let i = 0, code = 0; i < values.length; i++) {
    code = (code + bytes[i] + 256 * bytes[values.length + i] - 128) & 0xffff;
    values[i] = code ? packed.low + packed.step * (code - 0.5) : NaN;
  }
  return values;
}

/** A list of objects with their packed `fields` unpacked. */
const unpackAll = (items, ...fields) => Promise.all(items.map(async (item) => {
  const values = await Promise.all(fields.map((field) => unpack(item[field])));
  return { ...item, ...Object.fromEntries(fields.map((field, k) => [field, values[k]])) };
}));

/** Set the array to `value` inside the mask that the run `lengths` stand for. */
function fillRuns(array, lengths, value, offset = 0) {
  for (let k = 0, at = offset; k < lengths.length; k += 2) {
    at += lengths[k];
    array.fill(value, Math.max(at, 0), Math.max((at += lengths[k + 1]), 0));
  }
  return array;
}
