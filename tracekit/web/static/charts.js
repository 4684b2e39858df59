"use strict";

// One step on the x axis is one run, as in the heat map.
const runs = JSON.parse(document.querySelector("[data-runs]")?.dataset.runs ?? "[]");
for (const run of runs) [run.interval_low, run.interval_high] = run.interval ?? [null, null];
const FACE = getComputedStyle(document.body).fontFamily;
const digits = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
const WORDS = {
  pass_rate: (value) => `${Math.round(value * 100)}%`,
  mean_cost_usd: (value) => `$${digits(value)}`,
  mean_tokens: digits,
  mean_seconds: (value) => `${digits(value)} s`,
};
const column = (name) => runs.map((run) => run[name]);

/** A canvas cannot read the stylesheet's colours, so an element resolves them. */
function colour(name) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${name})`;
  const resolved = getComputedStyle(probe).color;
  probe.remove();
  return resolved;
}

function axes(words, label) {
  const look = { stroke: colour("muted"), font: `12px ${FACE}`, ticks: { show: false } };
  const dates = (_, places) => places.map((at) => runs[at]?.tick ?? "");
  return [
    { ...look, label, labelFont: look.font, labelSize: 16, size: 30, gap: 9, space: runs[0].tick.length > 8 ? 100 : 70, incrs: [1, 2, 3, 5, 7, 14, 30, 60, 120, 365], grid: { show: false }, values: dates },
    { ...look, size: (_, labels) => 24 + 7 * Math.max(4, ...(labels ?? []).map((label) => label.length)), grid: { stroke: colour("line"), width: 1 }, values: (_, values) => values.map(words) },
  ];
}

function drawMarks(plot, withLabels) {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  let labelledUpTo = Infinity;
  ctx.save();
  ctx.strokeStyle = ctx.fillStyle = colour("change");
  Object.assign(ctx, { lineWidth: scale, font: `600 ${12 * scale}px ${FACE}`, textAlign: "center", textBaseline: "bottom" });
  ctx.setLineDash([2 * scale, 3 * scale]);
  // From the latest backwards, so that it keeps its label where two would overlap.
  for (const [at, run] of [...runs.entries()].reverse().filter(([, run]) => run.marks.length)) {
    const x = plot.valToPos(at, "x", true);
    ctx.stroke(new Path2D(`M${x} ${bbox.top - 4 * scale}V${bbox.top + bbox.height}`));
    const label = `${[...new Set(run.marks.map((mark) => mark.label))].join(", ")} changed`;
    const half = ctx.measureText(label).width / 2;
    const middle = Math.max(half, Math.min(x, ctx.canvas.width - half));
    if (withLabels && middle + half < labelledUpTo) {
      ctx.fillText(label, middle, bbox.top - 7 * scale);
      labelledUpTo = middle - half - 8 * scale;
    }
  }
  ctx.restore();
}

/** A run that was cut short has no rate, so a point at any height would be read as one. */
function drawOutages(plot) {
  const { ctx, bbox } = plot;
  const width = Math.min(bbox.width / runs.length, 24 * uPlot.pxRatio);
  ctx.fillStyle = colour("outage");
  for (const [at, run] of runs.entries()) {
    if (run.pass_rate === null) ctx.fillRect(plot.valToPos(at, "x", true) - width / 2, bbox.top, width, bbox.height);
  }
}

function drawAlarms(plot) {
  const size = (runs.length > 90 ? 5 : 10) * uPlot.pxRatio;
  for (const [at, run] of runs.entries()) {
    if (run.verdict === "pass" || run.pass_rate === null) continue;
    const x = plot.valToPos(at, "x", true);
    const y = plot.valToPos(run.pass_rate, "y", true);
    const isAlarm = run.verdict === "regressed";
    plot.ctx.fillStyle = colour(isAlarm ? "bad" : "warn");
    plot.ctx.fill(new Path2D(`M${x - size / 2} ${y + size / 2}h${size}${isAlarm ? `v${-size}h${-size}` : `l${-size / 2} ${-size}`}z`));
  }
}

function addTip(plot, name) {
  const tip = plot.over.appendChild(Object.assign(document.createElement("div"), { className: "tip", hidden: true }));
  plot.over.addEventListener("click", () => {
    if (runs[plot.cursor.idx]) location.assign(`/runs/${encodeURIComponent(runs[plot.cursor.idx].run_id)}`);
  });
  plot.hooks.setCursor = [
    ({ cursor }) => {
      const run = runs[cursor.idx];
      tip.hidden = !run;
      if (!run) return;
      const figure = run.pass_rate === null ? "cut short" : run[name] === null ? "unknown" : WORDS[name](run[name]);
      const lines = [`${figure} · ${run.verdict}`, `${run.started_at.slice(0, 16).replace("T", " ")} UTC`, run.response_model];
      tip.textContent = [...lines, ...run.marks.map((mark) => mark.summary)].filter(Boolean).join("\n");
      tip.style.left = `${Math.max(0, cursor.left > plot.over.clientWidth / 2 ? cursor.left - tip.offsetWidth - 12 : cursor.left + 12)}px`;
    },
  ];
}

function draw(holder) {
  const name = holder.dataset.chart;
  const isRate = name === "pass_rate";
  const accent = colour("accent");
  const line = { stroke: accent, spanGaps: true, width: 2, points: { show: runs.length <= (isRate ? 60 : 12), size: 6, fill: accent } };
  const unseen = { width: 0, spanGaps: true, points: { show: false } };
  const baseline = { stroke: colour("muted"), width: 1.5, dash: [6, 5], points: { show: false } };
  const behind = isRate ? { interval_high: unseen, interval_low: unseen, baseline_rate: baseline } : {};
  const series = { ...behind, [name]: line };
  const range = (_, least, most) => (isRate ? [Math.max(0, Math.floor(least * 10 - 0.2) / 10), 1] : [0, most * 1.2 || 1]);
  const options = {
    width: holder.clientWidth,
    height: holder.clientHeight,
    padding: [isRate ? 26 : 8, 20, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: { x: { time: false, range: [-0.5, runs.length - 0.5] }, y: { range } },
    axes: axes(WORDS[name], isRate ? "Runs, by their start (UTC)" : undefined),
    series: [{}, ...Object.values(series)],
    bands: isRate ? [{ series: [1, 2], fill: colour("band") }] : [],
    hooks: { drawClear: isRate ? [drawOutages] : [], draw: [(plot) => drawMarks(plot, isRate), ...(isRate ? [drawAlarms] : [])] },
  };
  const plot = new uPlot(options, [[...runs.keys()], ...Object.keys(series).map(column)], holder);
  addTip(plot, name);
  return plot;
}

for (const holder of document.querySelectorAll("[data-chart]")) {
  let plot;
  const redraw = () => {
    plot?.destroy();
    plot = draw(holder);
  };
  new ResizeObserver(redraw).observe(holder);
  addEventListener("themechange", redraw);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}
