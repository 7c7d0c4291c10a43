// The heading, the chosen tensor, and what ties the panels together.

const MOST_FOUND = 100;
let chosenCopy;

function drawHeading() {
  const { comm_bytes, peak_bytes, seconds, utilization, param_bytes, matmul_flops } = plan.totals;
  byId("axes").append(...axes.map(({ name, size }) => element("code", {}, `${name}=${size}`)),
    soft(`${countText(rankCount, "rank")}, ${countText(steps.length, "step")}`,
      plan.microbatches > 1 ? `, ${plan.microbatches} micro-batches` : "", "; figures are per device"));
  const figures = {
    "estimated time": secondsText(seconds),
    "of peak FLOP/s": `${(100 * utilization).toFixed(utilization < 0.1 ? 1 : 0)}%`,
    traffic: bytesText(comm_bytes),
    "peak memory": bytesText(peak_bytes),
    parameters: bytesText(param_bytes),
    "matrix work": flopsText(matmul_flops),
  };
  for (const [name, text] of Object.entries(figures)) {
    byId("totals").append(element("div", {}, element("dt", {}, name), element("dd", {}, text)));
  }
  for (const { source, message, remarks } of plan.warnings) {
    byId("warnings").hidden = false;
    byId("warnings").append(element("p", {}, soft(`${source}: `), prose(message),
      remarks.map((remark) => element("div", { class: "soft" }, prose(remark)))));
  }
}

function describeLayout({ placements, dims }) {
  const sizes = (key) => `[${dims.map((dim) => dim[key]).join(", ")}]`;
  const shards = sizes("smallest") === sizes("largest") ? `in shards of ${sizes("largest")}`
    : `in uneven shards, from ${sizes("smallest")} to ${sizes("largest")}`;
  const along = (label, some) => (some.length ? [`${label} ${some.map((axis) => axis.name).join(", ")}`] : []);
  const placed = (test) => axes.filter((axis, i) => axis.size > 1 && test(placements[i]));
  const clauses = [
    ...dims.flatMap((dim, index) => along(`dimension ${index} split over`, axesOf(dim))),
    ...along("partial along", placed(isPartial)),
    ...placements.flatMap((text, i) => (holdersIn(text) ? [`only at ${axes[i].name}=${holdersIn(text).join(" or ")}`] : [])),
    ...along("replicated along", placed((text) => text === "R")),
  ];
  return [`${sizes("size")} ${shards}`, element("div", { class: "soft" }, clauses.join("; "))];
}

function moveTiming(step) {
  const runs = step.cadence === "each" && plan.microbatches > 1 ? [`${plan.microbatches} times`] : [];
  const shared = step.bucket.length > 1 ? [`in a bucket of ${step.bucket.length}`] : [];
  const waited = step.bucket.at(-1).lag ? [step.waiter ? `under way until \`${step.waiter.id}\`` : "under way to the end"] : [];
  return [step.reason, ...runs, ...shared, ...waited].join("; ");
}

const moveSummary = (step) => element("div",
  { class: step === chosenCopy.madeBy ? "chosen" : "", click: () => showStep(step) },
  movePill(step), " ", conversionLabel(step), ` ${bytesText(step.bytes)}`,
  soft(step.phase === "forward" ? "" : `, ${step.phase}`), element("div", { class: "soft" }, prose(moveTiming(step))));

function showCopy(copy) {
  const { tensor, layout } = (chosenCopy = copy);
  byId("tensor").replaceChildren(element("h3", {}, tensor.name, layoutLabel(layout)),
    element("div", {}, `${tensor.role}, ${tensor.dtype} `, describeLayout(layout)));
  byId("moves").replaceChildren(...tensor.moves.map(moveSummary));
  drawHolders(layout);
  markStep(copy.madeBy);
}

const showStep = (step) => showCopy(step.outputs[0]);

// Alike layers are listed once, unless only their full names match.
function findTensors(typed) {
  const matches = ([name]) => name.toLowerCase().includes(typed.trim().toLowerCase());
  const folded = plan.foldedTensors.filter(matches);
  const found = folded.length ? folded : tensors.flatMap(
    ({ name, aliases, home }) => [name, ...aliases].map((each) => [each, home])).filter(matches);
  return found.sort(([a], [b]) => (b === typed) - (a === typed));
}

function listFound() {
  const found = findTensors(byId("find").value), list = byId("found");
  const choice = ([name, home]) => element("button", {
    mousedown: (event) => event.preventDefault(), // the list must not lose the focus before the click
    click: () => {
      list.hidden = true;
      showCopy(copies[home]);
    },
  }, element("span", { class: "name" }, name), layoutLabel(copies[home].layout));
  list.replaceChildren(...found.slice(0, MOST_FOUND).map(choice),
    soft(found.length > MOST_FOUND ? `and ${found.length - MOST_FOUND} more` : found.length ? "" : "No tensor has such a name."));
  list.hidden = false;
}

function setUpSearch() {
  const find = byId("find"), list = byId("found");
  find.oninput = find.onfocus = find.onclick = listFound;
  find.onkeydown = ({ key }) => {
    if (key === "Enter") list.querySelector("button")?.click();
    if (key === "Escape") list.hidden = true;
  };
  byId("holders-panel").addEventListener("focusout", ({ relatedTarget }) => {
    if (relatedTarget !== find && !list.contains(relatedTarget)) list.hidden = true;
  });
}

// A parameter of the layer in view that is cut many ways makes the best first picture.
function firstCopy() {
  const score = ({ tensor, layout }) => (tensor.role === "param") + 2 * tensor.name.startsWith(`${byId("layer").value}.`)
    + 4 * Math.min(2, layout.dims.filter((dim) => dim.axes).length) * (tensor.role !== "computed");
  return tensors.map((tensor) => copies[tensor.home]).reduce((best, copy) => (score(copy) > score(best) ? copy : best));
}

drawHeading();
if (plan.pipeline) drawTimeline(plan.pipeline);
drawShares("time", plan.totals.time, secondsText);
drawShares("kinds", plan.totals.memory, bytesText);
drawTraffic();
drawCollectives(20);
setUpGraph();
setUpSearch();
showCopy(firstCopy());
drawMemory();
window.onresize = () => {
  drawMemory();
  drawHolders(chosenCopy.layout);
};
