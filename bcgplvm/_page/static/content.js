// Reading what Python put in the page.

const ARRAYS = { float32: Float32Array, float64: Float64Array, int32: Int32Array };

async function inflated({ dtype, bytes }) {
  const text = atob(bytes);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new ARRAYS[dtype](await new Response(stream).arrayBuffer());
}

/** The content, with each array flat. */
export async function unpacked(value) {
  if (value?.dtype) return inflated(value);
  for (const [key, part] of Object.entries(value)) {
    if (part && typeof part === "object") value[key] = await unpacked(part);
  }
  return value;
}
