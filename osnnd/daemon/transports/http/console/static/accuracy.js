// The charts and the threshold's slider.
"use strict";

const HEIGHT = 190;
let plots = [];

function drawMarks(plot, marks, colour) {
  const { ctx, bbox } = plot;
  ctx.save();
  for (const [time, kind] of marks) {
    const x = plot.valToPos(time, "x", true);
    if (x < bbox.left || x > bbox.left + bbox.width) continue;
    ctx.strokeStyle = colour(kind === "alarm" ? "--bad" : "--muted");
    ctx.lineWidth = devicePixelRatio;
    ctx.setLineDash(kind === "alarm" ? [] : [4 * devicePixelRatio]);
    ctx.beginPath();
    ctx.moveTo(x, bbox.top);
    ctx.lineTo(x, bbox.top + bbox.height);
    ctx.stroke();
  }
  ctx.restore();
}

function drawCharts() {
  for (const plot of plots) plot.destroy();
  const section = document.getElementById("charts");
  if (!section) return;
  const { times, series, marks, offset } = JSON.parse(section.dataset.chart);
  const style = getComputedStyle(document.body);
  const colour = (name) => style.getPropertyValue(name);
  const axis = { stroke: colour("--muted"), grid: { stroke: colour("--line"), width: 1 }, ticks: { show: false } };
  const end = { width: 0, points: { show: false } };
  // The axis is in the daemon's time zone, as the rest of the console is.
  const clock = (seconds) => new Date((seconds + offset) * 1000).toISOString();
  const span = times.at(-1) - times[0];
  const [from, to] = span > 3 * 86400 ? [5, 10] : span > 600 ? [11, 16] : [11, 19];
  plots = [...section.querySelectorAll(".chart")].map((box) => {
    const options = {
      width: box.clientWidth,
      height: HEIGHT,
      legend: { show: false },
      cursor: { show: false },
      scales: { x: { range: [times[0] - 5, times.at(-1) + 5] }, y: { range: [0, 1] } },
      axes: [
        { ...axis, size: 30, space: 80, values: (_, all) => all.map((t) => clock(t).slice(from, to)) },
        { ...axis, size: 44, values: (_, all) => all.map((share) => `${Math.round(100 * share)}%`) },
      ],
      series: [{}, { stroke: colour("--accent"), width: 2, points: { show: times.length < 4 } }, end, { ...end }],
      bands: [{ series: [3, 2], fill: colour("--band") }],
      hooks: { draw: [(plot) => drawMarks(plot, marks, colour)] },
    };
    return new uPlot(options, [times, ...series[box.dataset.measure]], box);
  });
}

drawCharts();
window.addEventListener("resize", drawCharts);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawCharts);
document.addEventListener("htmx:afterSettle", ({ target }) => target.id === "page" && drawCharts());

document.addEventListener("input", ({ target }) => {
  for (const other of target.closest("#threshold")?.querySelectorAll("input") ?? []) {
    if (other !== target) other.value = target.value;
  }
});
