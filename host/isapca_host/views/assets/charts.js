"use strict";
// Time plots, drawn by Plotly. It reads markup in labels, so no text of a user's is ever handed to it.

// The first columns of the traces, as in board.py.
const MONITOR = 0;
const ALARM = 1;
const ERROR = 2;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const dateText = (seconds) => new Date(Math.round(seconds * 1000)).toISOString().replace("T", " ").slice(0, -1);
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

/** The buckets of `traces` that touch `span`: runs of rows, each with its lowest and highest value. */
class Stretch {
  /** `zone` is the seconds to add to UTC, or null where times are not dates. */
  constructor(traces, span, zone) {
    Object.assign(this, { traces, span, zone, dated: zone !== null, dates: new Map() });
    // Rows that were not thinned are their own highest and lowest values.
    traces.high ??= traces.low;
    const first = unpack(traces.first, Float64Array);
    this.from = Math.max(first.findLastIndex((time) => time <= span[0]), 0);
    this.to = first.findLastIndex((time) => time <= span[1]) + 2;
    this.first = first.subarray(this.from, this.to);
    this.last = this.cut(traces.last, Float64Array);
    this.broken = this.cut(traces.broken, Uint8Array);
    const alarm = this.cut(traces.high[ALARM], Float32Array);
    this.alarms = [];
    this.gaps = [];
    this.first.forEach((time, at) => {
      if (at && this.broken[at]) this.gaps.push([this.last[at - 1], time]);
      if (alarm[at] !== 1) return;
      if (alarm[at - 1] === 1 && !this.broken[at]) this.alarms.at(-1)[1] = this.last[at];
      else this.alarms.push([time, this.last[at]]);
    });
  }

  cut(text, Type) {
    return unpack(text ?? "", Type).subarray(this.from, this.to);
  }

  /** Dates go to Plotly as text, since it would shift numbers into the browser's own time zone. */
  x(time) {
    if (!this.dated) return time;
    if (!this.dates.has(time)) this.dates.set(time, dateText(time + this.zone));
    return this.dates.get(time);
  }

  time(x) {
    if (!this.dated) return x;
    // Plotly leaves off the parts of a date that are zero.
    const [day, clock = "00:00"] = x.split(" ");
    return Date.parse(`${day}T${clock}Z`) / 1000 - this.zone;
  }

  /** A column as a line, open at every gap. Where a bucket holds many rows, the line widens to cover them all. */
  line(column) {
    const [low, high] = [this.traces.low, this.traces.high].map((side) => this.cut(side[column], Float32Array));
    const wide = low.some((value, at) => value < high[at]);
    const visible = (this.span[1] - this.span[0]) / 400;
    const [x, y] = [[], []];
    let run = [];
    const point = (time, value) => {
      x.push(this.x(time));
      y.push(value);
    };
    const close = () => {
      if (!run.length) return;
      for (const [time, at] of run) point(time, high[at]);
      // Going back also makes a lone row a dot, where Plotly would draw nothing.
      if (wide || run.length === 1) for (const [time, at] of run.reverse()) point(time, low[at]);
      point(run.at(-1)[0], null);
      run = [];
    };
    low.forEach((_, at) => {
      const present = Number.isFinite(low[at] + high[at]);
      if (this.broken[at] || !present) close();
      if (!present) return;
      run.push([this.first[at], at]);
      if (this.last[at] - this.first[at] > visible) run.push([this.last[at], at]);
    });
    close();
    return { x, y, wide };
  }

  /** The exact readings that the board sent around alarms. */
  exact(column) {
    const values = unpack(this.traces.exact.values[column] ?? "", Float32Array);
    const [x, y] = [[], []];
    unpack(this.traces.exact.times, Float64Array).forEach((time, at) => {
      if (time < this.span[0] || time > this.span[1] || !Number.isFinite(values[at])) return;
      x.push(this.x(time));
      y.push(values[at]);
    });
    return { x, y };
  }
}

/** The lowest and the highest value of some lines, if they have any. */
function extent(series) {
  let [low, high] = [Infinity, -Infinity];
  for (const { y } of series) for (const value of y) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : null;
}

function bands(stretch, spans, [low, high], name) {
  return {
    x: spans.flatMap(([start, end]) => [start, start, end, end, start].map((time) => stretch.x(time)).concat(null)),
    y: spans.flatMap(() => [low, high, high, low, low, null]),
    mode: "lines",
    fill: "toself",
    fillcolor: colour(name),
    line: { width: 1, color: colour(name), simplify: false },
    hoverinfo: "skip",
    name,
  };
}

function stroke({ x, y, wide }, name, width = 1.2) {
  const filled = wide && { fill: "toself", fillcolor: colour(name), hoveron: "points" };
  return { x, y, mode: "lines", line: { width, color: colour(name) }, ...filled };
}

/** `series` on the stretch's time axis, over bands for its alarms and gaps. */
function draw(node, stretch, series, { onZoom, range, axis = {}, labels = true }) {
  if (!range) {
    const [low, high] = extent(series) ?? [0, 0];
    const margin = (high - low) * 0.08 || Math.abs(high) * 0.01 || 1;
    range = [low - margin, high + margin];
  }
  const grid = { gridcolor: colour("grid"), zeroline: false };
  const layout = {
    height: node.clientHeight,
    width: node.clientWidth,
    margin: { l: 56, r: 6, t: 4, b: labels ? 34 : 4 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(node).fontFamily, size: 11, color: colour("muted") },
    showlegend: false,
    hovermode: "x",
    xaxis: {
      ...grid,
      type: stretch.dated ? "date" : "linear",
      range: stretch.span.map((time) => stretch.x(time)),
      ticksuffix: stretch.dated ? "" : " s",
      exponentformat: "none",
      showticklabels: labels,
      ticklabelstandoff: 3,
    },
    yaxis: {
      ...grid,
      range: axis.type === "log" ? range.map(Math.log10) : range,
      fixedrange: true,
      nticks: 5,
      exponentformat: "e",
      minexponent: 6,
      ticklabelstandoff: 4,
      hoverformat: ".7~g",
      ...axis,
    },
  };
  const traces = [
    bands(stretch, stretch.gaps, range, "gap-band"),
    bands(stretch, stretch.alarms, range, "alarm-band"),
    ...series.map((trace) => ({ hoverinfo: "x+y", ...trace })),
  ];
  const fresh = !node.data;
  Plotly.react(node, traces, layout, { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  node.stretch = stretch;
  if (!fresh) return;
  node.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) onZoom([0, 1].map((end) => node.stretch.time(change[`xaxis.range[${end}]`])));
  });
  node.on("plotly_doubleclick", () => onZoom(null));
}

function drawMonitor(node, stretch, onZoom) {
  const score = stretch.line(MONITOR);
  const limit = { ...stroke({ x: stretch.span.map((time) => stretch.x(time)), y: [1, 1] }, "alarm", 1), hoverinfo: "skip" };
  limit.line.dash = "4px,3px";
  const [low, high] = extent([score]) ?? [0, 0];
  // A fault can score a hundred times the limit, which would flatten everything that led up to it.
  const scale =
    high > 10
      ? { range: [Math.min(Math.max(low, 0.05), 0.5) / 1.2, high * 1.3], axis: { type: "log", dtick: 1 } }
      : { range: [0, Math.max(1.25, high * 1.08)] };
  draw(node, stretch, [limit, stroke(score, "ink", 1.4)], { onZoom, ...scale });
}

function drawScores(node, stretch, columns, shown, onZoom) {
  const lines = shown.map((index) => ({ ...stroke(stretch.line(columns[index]), `c${index % 8}`, 1), opacity: 0.75 }));
  draw(node, stretch, lines, { onZoom });
}

/** Returns the lowest and the highest value in view, if there is one. */
function drawChannel(node, stretch, column, labels, onZoom) {
  const line = stretch.line(column);
  const exact = { ...stretch.exact(column), mode: "markers", marker: { size: 3.5, color: colour("ink") } };
  draw(node, stretch, [stroke(line, "channel"), exact], { onZoom, labels });
  return extent([line, exact]);
}
