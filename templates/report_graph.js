// One layer's steps in the order that they run, with the flow of data drawn beside them.

const ROW_HEIGHT = 22, MOST_ROWS = 400, OUTSIDE = "outside the layers";

// A layer is a name up to its first number. Each has its passes, and a long pass has several parts.
function findLayers() {
  const layers = new Map();
  for (const step of steps) {
    const name = /^[^:~]*?\.\d+(?=$|[.:~])/.exec(step.id)?.[0] ?? OUTSIDE;
    if (!layers.has(name)) layers.set(name, []);
    const parts = layers.get(name);
    let part = parts.at(-1);
    if (!part || part.phase !== step.phase || part.steps.length === MOST_ROWS) {
      const number = part?.phase === step.phase ? part.number + 1 : 1;
      parts.push(part = { layer: name, phase: step.phase, number, steps: [] });
    }
    part.steps.push(step);
    step.part = part;
  }
  return layers;
}

const layers = findLayers();

// Gives each step a lane, which it keeps until the last step that reads it.
function assignLanes(part) {
  const nodes = new Map(part.steps.map((step, row) => [step, { step, row, lastRead: row }]));
  for (const node of nodes.values()) {
    node.sources = [...new Set(node.step.inputs.map((copy) => nodes.get(copy.madeBy)))].filter(Boolean);
    for (const source of node.sources) source.lastRead = node.row;
  }
  const busyUntil = [];
  for (const node of nodes.values()) {
    const ending = node.sources.filter((source) => source.lastRead === node.row);
    const free = busyUntil.findIndex((row) => row < node.row);
    node.lane = ending.length ? Math.min(...ending.map((source) => source.lane))
      : free < 0 ? busyUntil.length : free;
    busyUntil[node.lane] = node.lastRead;
  }
  return { nodes: [...nodes.values()], laneCount: busyUntil.length };
}

function drawFlow({ nodes, laneCount }) {
  const spacing = Math.min(14, 150 / laneCount);
  const x = (node) => 12 + node.lane * spacing, y = (node) => (node.row + 0.5) * ROW_HEIGHT;
  const edge = (from, to) => shape("path", {
    d: `M${x(from)},${y(from)}V${y(to) - 14}Q${x(from)},${y(to)} ${x(to)},${y(to)}`,
  });
  const dot = (node) => shape("circle", {
    cx: x(node), cy: y(node), r: 3.6, style: node.step.isMove ? kindColour(node.step.does) : "",
  });
  return shape("svg", { width: 16 + laneCount * spacing, height: nodes.length * ROW_HEIGHT },
    nodes.flatMap((node) => node.sources.map((source) => edge(source, node))), nodes.map(dot));
}

function stepRow(step, indent) {
  const local = (name) => (name.startsWith(`${step.part.layer}.`) ? name.slice(step.part.layer.length + 1) : name);
  const names = (some) => some.map((copy) => local(copy.tensor.name)).join(", ");
  const tags = stepTags(step), pill = () => (step.joins ? soft("+ in that bucket,") : movePill(step));
  const does = step.isMove ? [pill(), soft(step.bytes ? ` ${bytesText(step.bytes)}` : ""), ...tags]
    : [step.does, ...tags, soft(`${tags.length ? " " : ""}(${names(step.inputs)})`)];
  const title = step.isMove ? `${step.id}: ${step.reason}` : `${step.id} = ${step.does}(${names(step.inputs)})`;
  const kinds = step.isRerun ? "step rerun" : "step";
  step.row = element("div", { class: kinds, title, style: `padding-left: ${indent}px`, click: () => showStep(step) },
    element("span", { class: "name" }, names(step.outputs)), element("span", { class: "does" }, does),
    layoutLabel(step.outputs[0].layout));
  return step.row;
}

function drawPart(part) {
  const parts = layers.get(part.layer), flow = drawFlow(assignLanes(part));
  const label = ({ phase, number }) => phase + (number > 1 ? `, part ${number}` : "");
  byId("layer").value = part.layer;
  byId("pass").replaceChildren(...parts.map((each, i) => new Option(label(each), i, false, each === part)));
  byId("graph").replaceChildren(flow, ...part.steps.map((step) => stepRow(step, flow.getAttribute("width"))));
  const lengths = part.steps.map((step) => step.row.firstChild.textContent.length);
  byId("graph").style.setProperty("--names", `${Math.max(...lengths)}ch`);
  byId("graph").scrollTop = 0;
}

// Draws the step's layer if another is showing, and scrolls to the step.
function markStep(step) {
  const graph = byId("graph");
  graph.querySelector(".chosen")?.classList.remove("chosen");
  if (!step) return;
  if (!step.row?.isConnected) drawPart(step.part);
  step.row.classList.add("chosen");
  const offset = step.row.offsetTop - graph.scrollTop;
  if (offset < 0 || offset > graph.clientHeight - ROW_HEIGHT) graph.scrollTop += offset - graph.clientHeight / 2;
}

function setUpGraph() {
  for (const name of layers.keys()) byId("layer").append(new Option(layers.size > 1 ? name : "whole graph", name));
  const parts = () => layers.get(byId("layer").value);
  byId("layer").onchange = () => drawPart(parts()[byId("pass").value] ?? parts()[0]);
  byId("pass").onchange = () => drawPart(parts()[byId("pass").value]);
  const first = steps.find((step) => step.part.layer !== OUTSIDE) ?? steps[0];
  if (first) drawPart(first.part);
}
