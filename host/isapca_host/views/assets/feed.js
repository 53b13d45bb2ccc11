"use strict";
// Where the dashboard's data comes from: the page itself, the stream's server, or what that handed over as it ended.

const RANGES = { "1 min": 60, "10 min": 600, "1 h": 3600, "1 day": DAY, All: null };
// The live page opens on the shortest range that holds this many rows, and on all of a board that nothing paces.
const FIRST_ROWS = 300;
const PATIENCE_MS = 8000;

let whole = DATA;
let tab = Math.random();

async function ask(name, query, options = { signal: AbortSignal.timeout(PATIENCE_MS) }) {
  return (await fetch(`${name}?${new URLSearchParams(query)}`, options)).json();
}

/** A page that the browser brings back from its history counts as a new tab. */
function leave() {
  const query = { tab };
  tab = Math.random();
  return ask("leave", query, { keepalive: true }).catch(() => {});
}

/** Every board's summary, once the server has paused. If it is about to stop, this takes all that it has. */
async function nextStates() {
  const { boards, closing } = await ask("states", { tab });
  if (closing) {
    whole = await ask("whole", { tab }, {});
    await leave();
  }
  return boards;
}

function neededColumns(view) {
  if (!view?.extent) return [];
  const channels = chosenChannels(view).map((channel) => channel.column);
  const blamed = chosenAlarm(view)?.alarm.column ?? [];
  return [MONITOR, ERROR, ...chosenScores(view).map((index) => view.scores[index]), ...channels].concat(blamed);
}

function takeFromWhole() {
  const board = whole.views.find((one) => one.view.name === choice.board) ?? whole.views[0];
  const near = board?.view.closeUps?.findLastIndex(([start, end]) => choice.span && start <= choice.span[0] && choice.span[1] <= end);
  return { ...board, boards: whole.boards, traces: board?.closeUps[near] ?? board?.traces };
}

/** The chosen board's view and traces. `view` is the last one, which knows the columns. */
async function load(view) {
  if (whole) return takeFromWhole();
  const query = new URLSearchParams({ board: choice.board });
  for (const column of neededColumns(view)) query.append("column", column);
  for (const time of choice.span ?? []) query.append("span", time);
  if (!choice.span && choice.last) query.set("last", choice.last);
  const answer = await ask("data", query);
  if (!answer.traces) return answer;
  if (choice.last === undefined) {
    const { period, speed } = answer.view;
    choice.last = Object.values(RANGES).find((seconds) => speed && seconds >= FIRST_ROWS * period) ?? null;
    return load(answer.view);
  }
  // The answer may name other columns than were asked for: another board's, or a new alarm's.
  const asked = query.getAll("column");
  return neededColumns(answer.view).every((column) => asked.includes(`${column}`)) ? answer : load(answer.view);
}
