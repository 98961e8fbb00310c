// Tells the coordinates and values of the cell under the pointer.
const { axes, x, y, bands, frame } = JSON.parse(document.getElementById("cell-values").textContent);
const [cells, marker, readout] = ["cells", "marker", "readout"].map((id) => document.getElementById(id));
const percent = (share) => `${100 * share}%`;

// The inverse of _packed in cells.py.
async function unpack({ data, dropped }) {
  const deflated = new Blob([Uint8Array.from(atob(data), (letter) => letter.charCodeAt(0))]);
  const inflated = deflated.stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const count = planes.length / 4;
  const bits = new Uint32Array(count);
  for (let cell = 0, kept = 0; cell < count; cell++) {
    let zigzag = 0;
    for (let plane = 0; plane < 4; plane++) zigzag |= planes[plane * count + cell] << (8 * plane);
    kept = (kept + ((zigzag >>> 1) ^ -(zigzag & 1))) | 0;
    bits[cell] = kept << dropped;
  }
  return new Float32Array(bits.buffer);
}

function field(key, label, text) {
  const [whole, value] = [document.createElement("span"), document.createElement("b")];
  value.dataset.field = key;
  value.textContent = text;
  whole.append(`${label} `, value);
  return whole;
}

function show(event) {
  const box = cells.getBoundingClientRect();
  const index = (share, count) => Math.max(0, Math.min(count - 1, Math.floor(share * count)));
  const col = index((event.clientX - box.left) / box.width, x.length);
  const row = index((event.clientY - box.top) / box.height, y.length);
  const values = Object.entries(bands).map(([name, band]) => {
    const value = band.values[row * x.length + col];
    const text = Number.isNaN(value) ? "none" : String(Number(value.toPrecision(band.digits)));
    return field(name, name === "sd" ? name : "Prediction", text);
  });
  readout.replaceChildren(...values, document.createElement("br"), field("x", axes[0], x[col]), field("y", axes[1], y[row]));
  Object.assign(marker.style, { left: percent((col + 0.5) / x.length), top: percent((row + 0.5) / y.length) });
  marker.hidden = false;
}

if ("DecompressionStream" in window) {
  for (const band of Object.values(bands)) band.values = await unpack(band);
  const [left, top, width, height] = frame.map(percent);
  Object.assign(cells.style, { left, top, width, height });
  cells.addEventListener("pointermove", show);
  cells.addEventListener("pointerdown", show);
  readout.hidden = false;
}
