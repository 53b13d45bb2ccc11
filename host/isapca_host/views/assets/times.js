"use strict";
// Times in words. Plots keep plain seconds, and only their labels are local, so an hour that comes twice is drawn twice.

const DAY = 86400;
const TICK_STEPS = [0.001, 0.01, 0.1, 1, 2, 5, 10, 15, 30]
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720].map((minutes) => 60 * minutes))
  .concat([1, 2, 4, 7, 14, 28, 56, 91, 182, 364].map((days) => DAY * days));

function duration(seconds, digits = 1) {
  const [unit, size] = [["days", DAY], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${figure(seconds / size, digits)} ${unit}`;
}

/** Times that are not `dated` are seconds from a start. The others are shown in UTC or in the browser's zone. */
class Clock {
  constructor(dated, utc) {
    Object.assign(this, { dated, utc });
  }

  offset(time) {
    return this.utc ? 0 : -60 * new Date(time * 1000).getTimezoneOffset();
  }

  /** As `2027-01-15 08:02:03.450`. */
  text(time) {
    if (!this.dated) return `${Number(time.toFixed(3))} s`;
    return new Date(Math.round((time + this.offset(time)) * 1000)).toJSON()?.replace("T", " ").slice(0, -1) ?? "–";
  }

  toTheSecond(time) {
    return this.dated ? this.text(time).slice(0, 19) : `${figure(time, 1)} s`;
  }

  /** Plotly's settings for an axis with about `most` labels. */
  axis([start, end], most) {
    if (!this.dated) return { ticksuffix: " s", exponentformat: "none" };
    const least = (end - start) / most;
    const step = TICK_STEPS.find((step) => step >= least) ?? 364 * DAY * Math.ceil(least / 364 / DAY);
    const offset = this.offset(start);
    const first = Math.ceil((start + offset) / step);
    const tickvals = Array.from({ length: most + 1 }, (_, at) => (first + at) * step - offset)
      // Longer steps stay on the same hours of the day when the clocks change.
      .map((time) => (step > 3600 ? time + offset - this.offset(time) : time))
      .filter((time) => time <= end);
    const texts = tickvals.map((time) => this.text(time).split(" "));
    const ticktext = texts.map(([day, hour = ""], at) => {
      if (step >= DAY) return day;
      return hour.slice(0, step < 1 ? 12 : step < 60 ? 8 : 5) + (day === texts[at - 1]?.[0] ? "" : `<br>${day}`);
    });
    return { tickvals, ticktext };
  }
}
