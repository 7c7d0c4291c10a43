// The plan's data with its rows named, and helpers to show it. Text from the plan only ever enters
// the page as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const plan = JSON.parse(byId("data").textContent);

const axes = Object.entries(plan.mesh).map(([name, size]) => ({ name, size }));
const product = (numbers) => numbers.reduce((a, b) => a * b, 1);
const rankCount = product(axes.map((axis) => axis.size));

const tensors = plan.tensors.map(([name, role, dtype, home, aliases]) => (
  { name, role, dtype, home, aliases, moves: [] }));
const layouts = plan.layouts.map(({ placements, dims }) => (
  { placements, dims: dims.map((index) => plan.dims[index]) }));
const copies = plan.copies.map(([tensor, layout]) => (
  { tensor: tensors[tensor], layout: layouts[layout] }));
const PHASES = ["forward", "backward", "update"], CADENCES = ["each", "first", "last"];
const steps = plan.steps.map((
  [id, does, phase, cadence, isRerun, inputs, outputs, live, over, bytes, reason, joins, lag]) => ({
  id, does, isRerun, live, over, bytes, reason, joins, lag,
  phase: PHASES[phase], cadence: CADENCES[cadence], isMove: reason !== undefined,
  inputs: inputs.map((index) => copies[index]),
  outputs: outputs.map((index) => copies[index]),
}));
steps.forEach((step, index) => {
  for (const copy of step.outputs) copy.madeBy = step;
  if (!step.isMove) return;
  step.inputs[0].tensor.moves.push(step);
  step.bucket = step.joins ? steps[index - 1].bucket : [];
  step.bucket.push(step);
  step.waiter = steps[index + 1 + step.lag];
});

function fillIn(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat());
  return node;
}

const element = (tag, attributes = {}, ...children) =>
  fillIn(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  fillIn(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const soft = (...children) => element("span", { class: "soft" }, ...children);
const kindColour = (kind) => `--kind: var(--${kind})`;

function scaled(value, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= 1000;
  return `${Number(value.toPrecision(3))} ${units[unit]}`;
}

const withPrefixes = (unit) => ["", "k", "M", "G", "T", "P", "E"].map((prefix) => prefix + unit);
const bytesText = (bytes) => scaled(bytes, withPrefixes("B"));
const flopsText = (flops) => scaled(flops, withPrefixes("FLOP"));
const secondsText = (seconds) => scaled(seconds * 1e9, ["ns", "us", "ms", "s"]);
const countText = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Backticks mark names.
const prose = (text) => text.split("`").map((part, i) => (i % 2 ? element("code", {}, part) : part));

// The coordinates of an `On`; undefined for any other placement.
const holdersIn = (placement) => placement.match(/^On\((.*)\)$/)?.[1].split(",").map(Number);
const isPartial = (placement) => /^P|partial/.test(placement);

function layoutLabel(layout) {
  const placements = layout.placements.flatMap((text, axis) => [
    axis ? ", " : "",
    element("span", {
      class: text === "R" ? "whole" : isPartial(text) ? "partial" : "split",
      title: axes[axis].name,
    }, text),
  ]);
  return element("span", { class: "layout" }, "[", placements, "]");
}

const movePill = (step) => element("span", { class: "pill", style: kindColour(step.does) },
  step.over && step.bytes ? `${step.does} over ${step.over}` : step.does);
const conversionLabel = (step) =>
  [layoutLabel(step.inputs[0].layout), " → ", layoutLabel(step.outputs[0].layout)];

// What sets a step apart from one that runs once in each micro-batch, and is over at once. The
// first move of a bucket speaks for all.
const stepTags = (step) => (step.joins ? [] : [
  step.isRerun && !step.isMove && "again",
  step.cadence !== "each" && step.phase !== "update" && `${step.cadence} only`,
  step.bucket?.at(-1).lag && "overlaps",
]).filter(Boolean).map((text) => element("span", { class: "tag" }, text));
