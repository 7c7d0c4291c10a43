// Memory over the step and by kind, traffic by axis, and the table of collectives.

// The step that uses the most memory in each of `count` equal stretches, so that no peak is lost.
function highestSteps(count) {
  const highest = [];
  steps.forEach((step, index) => {
    const stretch = Math.floor((index * count) / steps.length);
    if (!highest[stretch] || step.live > highest[stretch].live) highest[stretch] = step;
  });
  return highest;
}

// A round number of bytes that gives at most four grid lines.
function gridSpacing(top) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(top / 4)));
  return [1, 2, 5, 10].map((digit) => digit * power).find((spacing) => top / spacing <= 4);
}

function memoryGuides({ left, right, bottom, top, y }) {
  const guides = [];
  for (let bytes = 0; bytes <= top; bytes += gridSpacing(top)) {
    guides.push(shape("line", { x1: left, x2: right, y1: y(bytes), y2: y(bytes) }),
      shape("text", { x: left - 6, y: y(bytes) + 4, "text-anchor": "end" }, bytesText(bytes)));
  }
  if (plan.memoryLimit && plan.memoryLimit <= top) {
    const level = y(plan.memoryLimit);
    guides.push(shape("line", { class: "mark", x1: left, x2: right, y1: level, y2: level }),
      shape("text", { x: right, y: level - 3, "text-anchor": "end" }, "limit"));
  }
  for (const phase of PHASES) {
    const start = steps.findIndex((step) => step.phase === phase);
    if (start < 0) continue;
    const x = left + ((right - left) * start) / steps.length;
    if (start) guides.push(shape("line", { class: "mark", x1: x, x2: x, y1: 0, y2: bottom + 16 }));
    guides.push(shape("text", { x: Math.min(x + (start ? 5 : 0), right - 7 * phase.length), y: bottom + 14 }, phase));
  }
  return guides;
}

// One bar, cut up by kind, with its key.
function drawShares(id, amounts, text) {
  const whole = Object.values(amounts).reduce((sum, amount) => sum + amount, 0);
  const kinds = Object.entries(amounts).filter(([, amount]) => amount > whole / 2000);
  byId(id).append(
    element("div", { class: "bar" }, kinds.map(([kind, amount]) => element("i", {
      style: `${kindColour(kind)}; width: ${(100 * amount) / whole}%`,
      title: kind,
    }))),
    ...kinds.map(([kind, amount]) =>
      element("span", { class: "key", style: kindColour(kind) }, `${kind} `, element("b", {}, text(amount)))));
}

function drawMemory() {
  const width = byId("memory").clientWidth, left = 52, right = Math.max(width - 4, left + 1);
  const peak = plan.totals.peak_bytes, bottom = 108;
  const top = Math.max(peak, plan.memoryLimit <= 2 * peak ? plan.memoryLimit : 0, 1);
  const y = (bytes) => bottom - ((bottom - 12) * bytes) / top;
  const shown = highestSteps(Math.min(steps.length, right - left));
  if (!shown.length) return byId("memory").replaceChildren(soft("The plan has no steps."));

  const x = (index) => left + ((right - left) * index) / shown.length;
  const outline = `M${shown.map((step, i) => `${x(i)},${y(step.live)}H${x(i + 1)}`).join("L")}`;
  const dot = shape("circle", { r: 3.5 });
  const pointTo = (index, label) => {
    fillIn(dot, { cx: x(index + 0.5), cy: y(shown[index].live) }, []);
    byId("memory-note").replaceChildren(`${label}${bytesText(shown[index].live)} at `,
      element("code", {}, shown[index].id),
      label && bytesText(shown[index].live) !== bytesText(peak) ? ", and gaps" : "");
  };
  const pointToPeak = () => pointTo(
    shown.reduce((best, step, i) => (step.live > shown[best].live ? i : best), 0), "peak of ");
  const indexAt = (event) => Math.max(0, Math.min(shown.length - 1,
    Math.floor(((event.offsetX - left) * shown.length) / (right - left))));
  byId("memory").replaceChildren(shape("svg", {
    width, height: bottom + 18,
    mousemove: (event) => pointTo(indexAt(event), ""),
    mouseleave: pointToPeak,
    click: (event) => showStep(shown[indexAt(event)]),
  }, memoryGuides({ left, right, bottom, top, y }),
  shape("path", { class: "area", d: `${outline}V${bottom}H${left}Z` }),
  shape("path", { class: "outline", d: outline }), dot));
  pointToPeak();
}

function drawTraffic() {
  const most = Math.max(...plan.traffic.map((row) => row.bytes));
  const piece = ([kind, bytes]) => element("i", {
    style: `${kindColour(kind)}; width: ${(100 * bytes) / most}%`,
    title: `${kind}: ${bytesText(bytes)}`,
  });
  byId("traffic").append(...plan.traffic.flatMap((row) => [
    element("code", {}, row.over),
    element("div", { class: "bar" }, Object.entries(row.kinds).map(piece)),
    element("b", { class: "number" }, bytesText(row.bytes)),
    element("span", { class: "number soft" }, secondsText(row.seconds)),
  ]));
  if (!plan.traffic.length) byId("traffic").append(soft("No data moves between ranks."));
  const seconds = plan.traffic.reduce((sum, row) => sum + row.seconds, 0);
  const hidden = seconds - plan.totals.time.traffic;
  if (!plan.pipeline && hidden > seconds / 1000) {
    byId("hidden-time").append(`${secondsText(hidden)} of that is hidden by overlap.`);
  }
  for (const kind of new Set(plan.traffic.flatMap((row) => Object.keys(row.kinds)))) {
    byId("traffic-key").append(element("span", { class: "key", style: kindColour(kind) }, kind));
  }
}

function collectiveRow(fold) {
  const step = steps[fold.step];
  const number = (text) => element("td", { class: "number" }, text);
  const click = () => {
    showStep(step);
    byId("graph-panel").scrollIntoView({ block: "nearest" });
  };
  return element("tr", { click },
    element("td", { class: "name" }, fold.name.slice(0, fold.name.lastIndexOf(":")),
      soft(fold.moves > 1 ? ` + ${fold.moves - 1}` : "")),
    element("td", {}, movePill(step)), element("td", {}, conversionLabel(step)),
    number(String(fold.count)), number(bytesText(fold.bytes)),
    number(secondsText(fold.seconds)), number(fold.behind ? secondsText(fold.behind) : ""),
    element("td", { class: "soft" }, prose(fold.reason)));
}

function drawCollectives(count) {
  const heading = (text) =>
    element("th", /count|traffic|time|behind/.test(text) ? { class: "number" } : {}, text);
  const headings = ["tensor", "move", "layout", "count", "traffic", "time", "behind", "reason"].map(heading);
  const left = plan.collectives.length - count;
  byId("collectives").parentNode.hidden = !plan.collectives.length;
  byId("collectives").replaceChildren(
    element("table", {}, element("thead", {}, element("tr", {}, headings)),
      element("tbody", {}, plan.collectives.slice(0, count).map(collectiveRow))),
    left > 0 ? element("p", {}, element("button", { click: () => drawCollectives(count + 200) },
      `Show ${Math.min(left, 200)} more`)) : "");
}
