"use strict";
// Time plots, drawn by Plotly. It reads markup in labels, so no text of a user's is ever handed to it.

// The first columns of the traces, as in board.py.
const MONITOR = 0;
const ERROR = 1;
const SAME_TIME = 1e-5;
const LABEL_PIXELS = 90;

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const unpack = (text, Type) => new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

/** The buckets of `traces` that touch `span`: runs of rows, each with its lowest and highest value. */
class Stretch {
  /** `outage` says from when and why no rows come. Without `onZoom` the plots cannot be zoomed. */
  constructor(traces, { span, outage, clock, exact, alarms, onZoom }) {
    Object.assign(this, { traces, span, clock, onZoom, texts: new Map() });
    // Rows that were not thinned are their own highest and lowest values.
    traces.high ??= traces.low;
    const first = unpack(traces.first, Float64Array);
    this.from = Math.max(first.findLastIndex((time) => time <= span[0]), 0);
    this.to = first.findLastIndex((time) => time <= span[1]) + 2;
    this.first = first.subarray(this.from, this.to);
    this.last = this.cut(traces.last, Float64Array);
    this.broken = this.cut(traces.broken, Uint8Array);
    this.alarms = alarms.filter(([start, end]) => start <= span[1] && end >= span[0]);
    this.gaps = [...this.first].flatMap((time, at) => (at && this.broken[at] ? [[this.last[at - 1], time]] : []));
    this.outage = outage?.from < span[1] ? outage : null;
    if (this.outage) this.gaps.push([outage.from, span[1]]);
    this.readings = exact.map((set) => ({ ...set, times: unpack(set.times, Float64Array) })).filter(({ times }) => times.some((time) => this.holds(time)));
  }

  cut(text, Type) {
    return unpack(text ?? "", Type).subarray(this.from, this.to);
  }

  holds(time) {
    return this.span[0] <= time && time <= this.span[1];
  }

  /** What a point says when the mouse is over it. */
  text(time) {
    if (!this.texts.has(time)) this.texts.set(time, this.clock.text(time));
    return this.texts.get(time);
  }

  /** A column as a line, open at every gap. Where a bucket holds many rows, the line widens to cover them all. */
  line(column) {
    const [low, high] = [this.traces.low, this.traces.high].map((side) => this.cut(side[column], Float32Array));
    const wide = low.some((value, at) => value < high[at]);
    const visible = (this.span[1] - this.span[0]) / 400;
    const [x, y] = [[], []];
    let run = [];
    const point = (time, value) => {
      x.push(time);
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
    const [x, y] = [[], []];
    for (const { times, values } of this.readings) {
      unpack(values[column] ?? "", Float32Array).forEach((value, at) => {
        if (!this.holds(times[at]) || !Number.isFinite(value)) return;
        x.push(times[at]);
        y.push(value);
      });
    }
    return { x, y };
  }
}

/** The lowest and the highest value of some lines, if they have any. */
function extent(series) {
  let [low, high] = [Infinity, -Infinity];
  for (const { y } of series) for (const value of y) if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
  return low <= high ? [low, high] : null;
}

function bands(spans, [low, high], name) {
  return {
    x: spans.flatMap(([start, end]) => [start, start, end, end, start, null]),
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
function draw(node, stretch, series, { range, axis = {}, labels = true }) {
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
    annotations: stretch.outage && labels ? [{ text: stretch.outage.word, xref: "paper", yref: "paper", x: 1, y: 1, showarrow: false }] : [],
    xaxis: {
      ...grid,
      ...stretch.clock.axis(stretch.span, Math.max(2, Math.floor(node.clientWidth / LABEL_PIXELS))),
      type: "linear",
      range: [...stretch.span],
      fixedrange: !stretch.onZoom,
      tickangle: 0,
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
    bands(stretch.gaps, range, "gap-band"),
    bands(stretch.alarms, range, "alarm-band"),
    ...series.map((trace) => ({ hoverinfo: "y+text", text: trace.x.map((time) => stretch.text(time)), ...trace })),
  ];
  const fresh = !node.data;
  Plotly.react(node, traces, layout, { displayModeBar: false, doubleClick: false, showTips: false, showAxisDragHandles: false });
  node.stretch = stretch;
  if (!fresh) return;
  node.on("plotly_relayout", (change) => {
    if ("xaxis.range[0]" in change) node.stretch.onZoom([0, 1].map((end) => change[`xaxis.range[${end}]`]));
  });
  node.on("plotly_doubleclick", () => node.stretch.onZoom?.(null));
}

function drawMonitor(node, stretch) {
  const score = stretch.line(MONITOR);
  const limit = { ...stroke({ x: [...stretch.span], y: [1, 1] }, "alarm", 1), hoverinfo: "skip" };
  limit.line.dash = "4px,3px";
  const [low, high] = extent([score]) ?? [0, 0];
  // A fault can score a hundred times the limit, which would flatten everything that led up to it.
  const scale =
    high > 10
      ? { range: [Math.min(Math.max(low, 0.05), 0.5) / 1.2, high * 1.3], axis: { type: "log", dtick: 1 } }
      : { range: [0, Math.max(1.25, high * 1.08)] };
  draw(node, stretch, [limit, stroke(score, "ink", 1.4)], scale);
}

function drawScores(node, stretch, columns, shown) {
  const lines = shown.map((index) => ({ ...stroke(stretch.line(columns[index]), `c${index % 8}`, 1), opacity: 0.75 }));
  draw(node, stretch, lines, {});
}

/** An alarm's reading, and the range that was expected at that moment or else its plain limit. */
function expectation(stretch, { time, alarm: { value, low, high, noisy } }) {
  if (noisy || value === null || !stretch.holds(time)) return [];
  const range =
    low === null || high === null
      ? stroke({ x: [...stretch.span], y: [low ?? high, low ?? high] }, "good")
      : { ...stroke({ x: [time, time], y: [low, high] }, "good", 7), opacity: 0.65 };
  const read = { x: [time], y: [value], mode: "markers", marker: { size: 8, symbol: "diamond", color: colour("alarm") } };
  return [range, read].map((trace) => ({ ...trace, hoverinfo: "skip" }));
}

/** `event` is an alarm on this channel, if one is to be marked. Returns the lowest and the highest value in view. */
function drawChannel(node, stretch, column, labels, event) {
  const line = stretch.line(column);
  const exact = { ...stretch.exact(column), mode: "markers", marker: { size: 3.5, color: colour("ink") } };
  draw(node, stretch, [stroke(line, "channel"), exact, ...(event ? expectation(stretch, event) : [])], { labels });
  return extent([line, exact]);
}
