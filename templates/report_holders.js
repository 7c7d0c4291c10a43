// Who holds what: two dimensions of a tensor cut into blocks, beside the mesh in the same colours.
// Which shard holds which band of a dimension comes with the data.

// A mesh position's coordinate on each axis.
function coordsOf(position) {
  const coords = [];
  for (let axis = axes.length - 1; axis >= 0; axis--) {
    coords[axis] = position % axes[axis].size;
    position = Math.floor(position / axes[axis].size);
  }
  return coords;
}

const rankAt = (position) => (plan.ranks ? plan.ranks[position] : position);
const axesOf = (dim) => axes.filter((_, axis) => (dim.axes >> axis) & 1);

// Stands in where the tensor has fewer than two dimensions.
const NO_DIM = { size: 1, axes: 0, elided: -1, ends: [1], shards: [[1, 0]] };
const NO_SHARD = { bands: [], tone: -1 };

// One side of the picture. A shard's `tone` is its place among those that start in other bands.
function sideOf(dim, isHeld) {
  const shards = [], firstHolders = [];
  const starts = [...new Set(dim.shards.flatMap((row) => row.slice(1, 2)))].sort((a, b) => a - b);
  for (const [count, ...bands] of dim.shards) {
    const shard = { bands, tone: starts.indexOf(bands[0]) };
    for (const band of bands) firstHolders[band] ??= shard;
    for (let i = 0; i < count; i++) shards.push(shard);
  }
  const shardAt = (coords) => (isHeld(coords) ? shards[axes.reduce(
    (index, { size }, axis) => ((dim.axes >> axis) & 1 ? index * size + coords[axis] : index), 0)] : NO_SHARD);
  return { dim, tones: starts.length, firstHolders, shardAt, start: (band) => (band ? dim.ends[band - 1] : 0) };
}

// Hues tell the columns apart and lightness the rows; a side alone has the hues.
function colourOf({ down, across }, row, column) {
  if (row.tone < 0 || column.tone < 0) return "#8882";
  if (row.bands[0] === down.dim.elided || column.bands[0] === across.dim.elided) return "#c3c9d4";
  const [hues, hue, shades, shade] = across.tones > 1
    ? [across.tones, column.tone, down.tones, row.tone] : [down.tones, row.tone, 1, 0];
  const lightness = shades > 1 ? 0.91 - (0.22 * shade) / (shades - 1) : 0.85 - 0.07 * (hue % 2);
  return `oklch(${lightness} 0.1 ${255 + (340 * hue) / hues})`;
}

// Where each band starts and ends, from 0 to 1. Bands that were left out share one narrow strip.
function bandEdges({ dim, start }) {
  const sizes = dim.ends.map((end, band) => (band === dim.elided ? 0 : end - start(band)));
  const total = sizes.reduce((a, b) => a + b, 0), room = dim.elided < 0 ? 1 : 0.88;
  const edges = [0];
  sizes.forEach((size, band) =>
    edges.push(edges[band] + (band === dim.elided ? 1 - room : (room * size) / total)));
  return edges;
}

function canvasOf(id) {
  const canvas = byId(id), { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "10px system-ui, sans-serif";
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  return { canvas, pen, width, height };
}

function paintBox(pen, { x, y, width, height }, colour, label, faded) {
  // Whole pixels, with a gap where there is room for one.
  const pixels = (start, size) => [Math.round(start), Math.max(1, Math.round(start + size) - Math.round(start) - (size > 4))];
  const [left, across] = pixels(x, width), [top, down] = pixels(y, height);
  pen.globalAlpha = faded ? 0.18 : 1;
  pen.fillStyle = colour;
  pen.fillRect(left, top, across, down);
  if (height < 11 || width < 11 || pen.measureText(label).width > width - 3) return;
  pen.fillStyle = "#1b2230";
  pen.fillText(label, left + across / 2, top + down / 2 + 0.5);
}

const holdsBlock = (view, position, [row, column]) => {
  const coords = coordsOf(position);
  return view.down.shardAt(coords).bands.includes(row)
    && view.across.shardAt(coords).bands.includes(column);
};

// For each block, how many ranks hold it, and the first few and the last of them.
function holdersOfBlocks({ down, across }) {
  const blocks = down.dim.ends.map(() => across.dim.ends.map(() => ({ count: 0, first: [] })));
  for (let position = 0; position < rankCount; position++) {
    const coords = coordsOf(position), columns = across.shardAt(coords).bands;
    for (const row of down.shardAt(coords).bands) {
      for (const column of columns) {
        const block = blocks[row][column];
        block.last = rankAt(position);
        if (block.count++ < 4) block.first.push(block.last);
      }
    }
  }
  return blocks;
}

const holdersText = ({ count, first, last }) =>
  (count > first.length ? `${first[0]}, ${first[1]} … ${last}` : first.join(", "));

function paintBlocks(view, isLit) {
  const { canvas, pen, width, height } = canvasOf("blocks"), { down, across } = view;
  const xs = bandEdges(across).map((edge) => edge * width);
  const ys = bandEdges(down).map((edge) => edge * (down.dim === NO_DIM ? 60 : height));
  view.blocks.forEach((blocks, row) => blocks.forEach((holders, column) => {
    const box = { x: xs[column], y: ys[row], width: xs[column + 1] - xs[column], height: ys[row + 1] - ys[row] };
    const elided = row === down.dim.elided || column === across.dim.elided;
    const colour = elided ? "#c3c9d4" : colourOf(view, down.firstHolders[row], across.firstHolders[column]);
    paintBox(pen, box, colour, elided ? "⋯" : holdersText(holders), !isLit([row, column]));
  }));
  const bandAt = (edges, offset) => edges.findIndex((edge) => edge > offset) - 1;
  canvas.onmousemove = (event) => pointAtBlock(view, [bandAt(ys, event.offsetY), bandAt(xs, event.offsetX)]);
}

// The inner axes go across and the outer ones down, as near to a square as they allow. A single
// long axis wraps.
function meshColumns() {
  let columns = 1, split = axes.length;
  const fits = (count) => count <= Math.max(16, 2 * Math.sqrt(rankCount));
  while (split > (columns > 1 ? 1 : 0) && columns * columns < rankCount && fits(columns * axes[split - 1].size)) {
    columns *= axes[--split].size;
  }
  const names = (some) => some.map((axis) => axis.name).join(" × ");
  if (!fits(rankCount / columns / 2)) {
    return { columns: 2 ** Math.ceil(Math.log2(rankCount) / 2), caption: "Mesh, row by row" };
  }
  const sides = [split && `${names(axes.slice(0, split))} down`, columns > 1 && `${names(axes.slice(split))} across`];
  return { columns, caption: `Mesh: ${sides.filter(Boolean).join(", ") || "one device"}` };
}

function paintMesh(view, isLit) {
  const { canvas, pen, width, height } = canvasOf("mesh"), { columns, caption } = meshColumns();
  const box = { width: Math.min(width / columns, 64), height: Math.min(height / Math.ceil(rankCount / columns), 64) };
  byId("mesh-caption").textContent = caption;
  // Of the ranks that share a pixel, one is drawn.
  const stride = (size) => Math.max(1, Math.floor(1 / size));
  for (let row = 0; row * columns < rankCount; row += stride(box.height)) {
    for (let column = 0; column < Math.min(columns, rankCount - row * columns); column += stride(box.width)) {
      const position = row * columns + column, coords = coordsOf(position);
      const colour = colourOf(view, view.down.shardAt(coords), view.across.shardAt(coords));
      paintBox(pen, { ...box, x: column * box.width, y: row * box.height }, colour,
        String(rankAt(position)), !isLit(position));
    }
  }
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const column = Math.floor(offsetX / box.width);
    pointAtRank(view, column < columns ? Math.floor(offsetY / box.height) * columns + column : -1);
  };
}

// Repaints only when the pointer has moved on to something else.
function paint(view, pointed, blockIsLit, rankIsLit, caption) {
  if (view.pointed === pointed) return;
  view.pointed = pointed;
  paintBlocks(view, blockIsLit);
  paintMesh(view, rankIsLit);
  byId("pointed").textContent = caption;
}

const pointAtNothing = (view) => paint(view, "", () => true, () => true,
  "Point at a block to see the ranks that hold it, or at a rank to see its blocks.");

function rangesText(side, bands) {
  if (side.dim === NO_DIM) return [];
  const text = (band) => (band === side.dim.elided ? "some of " : "") + `${side.start(band)}:${side.dim.ends[band]}`;
  const ranges = bands.slice(0, 4).map(text).join(", ") + (bands.length > 4 ? ", …" : "");
  return [`${ranges || "none"} of dimension ${side.index}`];
}

function pointAtBlock(view, block) {
  const [row, column] = block, holders = view.blocks[row]?.[column];
  if (!holders) return pointAtNothing(view);
  const ranges = [...rangesText(view.down, [row]), ...rangesText(view.across, [column])];
  paint(view, `block ${block}`, ([r, c]) => r === row && c === column,
    (position) => holdsBlock(view, position, block),
    `${ranges.join(" and ") || "The value"}: on ${countText(holders.count, "rank")} (${holdersText(holders)}).`);
}

function pointAtRank(view, position) {
  if (position < 0 || position >= rankCount) return pointAtNothing(view);
  const coords = coordsOf(position);
  const ranges = [view.down, view.across].flatMap((side) => rangesText(side, side.shardAt(coords).bands));
  const held = view.down.shardAt(coords) === NO_SHARD ? "nothing" : ranges.join(" and ") || "the value";
  const place = axes.map((axis, i) => `${axis.name}=${coords[i]}`).join(", ");
  paint(view, `rank ${position}`, (block) => holdsBlock(view, position, block),
    (other) => other === position,
    `Rank ${rankAt(position)}${place && ` (${place})`} holds ${held}.`);
}

// The split dimensions are the ones worth showing; the last ones fill up.
function dimsToShow(dims) {
  const indices = dims.map((_, index) => index);
  const wanted = [...indices.filter((i) => dims[i].axes), ...indices.filter((i) => !dims[i].axes).reverse()];
  return [-1, -1, ...wanted.slice(0, 2).sort()].slice(-2);
}

function dimChooser(layout, shown, side) {
  const change = (event) => {
    const chosen = [...shown], index = Number(event.target.value);
    if (chosen[1 - side] === index) chosen[1 - side] = chosen[side];
    chosen[side] = index;
    drawHolders(layout, chosen);
  };
  const options = layout.dims.map((_, index) =>
    new Option(`dim ${index}`, index, false, index === shown[side]));
  return [element("select", { change, "aria-label": "Dimension" }, options), side ? " across" : " down, "];
}

function drawHolders(layout, shown = dimsToShow(layout.dims)) {
  const holders = layout.placements.map(holdersIn);
  const isHeld = (coords) => holders.every((some, axis) => !some || some.includes(coords[axis]));
  const [down, across] = shown.map((index) => ({ index, ...sideOf(layout.dims[index] ?? NO_DIM, isHeld) }));
  const view = { down, across, blocks: holdersOfBlocks({ down, across }) };
  byId("blocks-caption").replaceChildren(...(layout.dims.length
    ? shown.flatMap((index, side) => (index < 0 ? [] : dimChooser(layout, shown, side))) : ["A scalar"]));
  byId("blocks").onmouseleave = byId("mesh").onmouseleave = () => pointAtNothing(view);
  pointAtNothing(view);
}
