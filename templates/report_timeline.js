// A pipeline's timeline: a row for each rank. Pointing at a pass follows its micro-batch through all
// the stages. Where passes are too many to draw, a box is a bar as high as the rank is busy.

const PASS_KINDS = ["forward", "backward", "weights"];

const outlineOf = (boxes) => boxes.map(
  ({ start, width, height }) => `M${start},1v${-height}h${width}v${height}z`).join("");

function describePass(pipeline, { kind, stage, microbatch, start, width }) {
  const { holds } = pipeline.stages[stage];
  return [`${PASS_KINDS[kind]} of micro-batch ${microbatch} in stage ${stage} (`,
    element("code", {}, holds.length > 1 ? `${holds[0]} … ${holds.at(-1)}` : holds[0]),
    `): ${secondsText(width * pipeline.seconds)}, from ${secondsText(start * pipeline.seconds)}`];
}

function drawTimeline(pipeline) {
  const rows = pipeline.timeline.map((row) => ({
    ...row,
    boxes: row.boxes.map(([start, width, height, kind, stage, microbatch]) => (
      { start, width, height, kind, stage, microbatch })),
    followed: shape("path", { class: "followed" }),
  }));
  const follow = (pass) => {
    for (const { boxes, followed } of rows) {
      followed.setAttribute("d", outlineOf(boxes.filter((box) => pass && box.microbatch === pass.microbatch)));
    }
    byId("pipeline-note").replaceChildren(...(pass ? describePass(pipeline, pass) : [
      `${countText(pipeline.stages.length, "stage")} along ${pipeline.axis}; `,
      `the passes take ${secondsText(pipeline.seconds)}`]));
  };
  const picture = ({ boxes, followed }) => shape("svg", {
    viewBox: "0 0 1 1", preserveAspectRatio: "none",
    mouseleave: () => follow(),
    mousemove: ({ clientX, currentTarget }) => {
      const { left, width } = currentTarget.getBoundingClientRect(), x = (clientX - left) / width;
      follow(boxes.find((box) => box.stage !== undefined && box.start <= x && x < box.start + box.width));
    },
  }, PASS_KINDS.flatMap((name, kind) => ["even", "odd"].map((shade, parity) => shape("path", {
    class: shade, style: kindColour(name),
    d: outlineOf(boxes.filter((box) => box.kind === kind && (box.microbatch ?? 0) % 2 === parity)),
  }))), followed);
  byId("timeline").append(...rows.flatMap((row) => {
    const [first, last = first] = row.ranks.split("-").map(Number);
    return [element("code", {}, `${pipeline.axis}=${row.ranks}`), picture(row),
      element("span", { class: "number soft" }, `${Math.round(100 * row.idle)}% idle`),
      element("span", { class: "number" }, bytesText(Math.max(...pipeline.peaks.slice(first, last + 1))))];
  }));
  byId("timeline-key").append(...PASS_KINDS
    .filter((name) => pipeline.stages.some((stage) => stage[`${name}_seconds`]))
    .map((name) => element("span", { class: "key", style: kindColour(name) }, name)));
  byId("pipeline").hidden = false;
  follow();
}
