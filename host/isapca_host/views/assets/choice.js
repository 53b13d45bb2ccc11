"use strict";
// What the reader has chosen. The part that outlasts a reload is kept in the page's address.

const LIVE = DATA === null;
const MOST_CHANNELS = 8;
const FIRST_CHANNELS = 3;

// `channels` are names, of any board. `event` is the one last clicked, whose channels are shown as well.
// A report starts in UTC, like decoded tables, which also gives a replayed file's own times back unchanged.
const choice = { board: "", last: LIVE ? undefined : null, span: null, event: null, channels: [], scores: null, utc: !LIVE };

function remember() {
  const kept = new URLSearchParams({ board: choice.board, zone: choice.utc ? "utc" : "local" });
  if (choice.last !== undefined) kept.set("last", choice.last ?? "all");
  if (choice.scores) kept.set("scores", choice.scores.join("-"));
  for (const name of choice.channels) kept.append("channel", name);
  history.replaceState(null, "", `#${kept}`);
}

function recall() {
  const kept = new URLSearchParams(location.hash.slice(1));
  Object.assign(choice, { board: kept.get("board") ?? "", channels: kept.getAll("channel") });
  if (kept.has("zone")) choice.utc = kept.get("zone") === "utc";
  if (kept.has("last")) choice.last = Number(kept.get("last")) || null;
  if (kept.has("scores")) choice.scores = (kept.get("scores").match(/\d+/g) ?? []).map(Number);
}

const toggled = (list, entry) => (list.includes(entry) ? list.filter((other) => other !== entry) : [...list, entry]);
const channelNames = (view) => [...new Set(view.channels.map((channel) => channel.name))];
const chosenAlarm = (view) => (choice.event?.alarm ? choice.event : view.events.find((event) => event.alarm));
const chosenScores = (view) => (choice.scores ?? [0, 1, 2, 3, 4]).filter((index) => index < view.scores.length);

/** All channels, those that move most with `name` first. */
function companions({ names, components }, name) {
  const at = names.indexOf(name);
  const ties = names.map((_, other) => Math.abs(components.reduce((sum, row) => sum + (row[at] ?? 0) * row[other], 0)));
  return [...names.keys()].sort((a, b) => ties[b] - ties[a]).map((other) => names[other]);
}

/** Until the reader picks some of a board's channels, it shows the one that its latest alarm blames, and its like. */
function chosenNames(view) {
  const known = new Set(channelNames(view));
  const here = (names) => [...new Set(names)].filter((name) => known.has(name));
  const picked = here(choice.channels);
  const clicked = here(choice.event?.channels ?? []).slice(0, FIRST_CHANNELS);
  if (picked.length) return here([...clicked, ...picked]);
  const blamed = [...clicked, ...(chosenAlarm(view)?.channels ?? [])];
  return here([...blamed, ...companions(view.loadings, blamed[0])]).slice(0, FIRST_CHANNELS);
}

/** A channel whose unit has changed is there once for each unit. */
const chosenChannels = (view) => chosenNames(view).flatMap((name) => view.channels.filter((channel) => channel.name === name));

/** The change that plots a channel or stops plotting it. What was chosen for other boards stays. */
function picking(view, name) {
  const elsewhere = choice.channels.filter((other) => !channelNames(view).includes(other));
  const channels = [...elsewhere, ...toggled(chosenNames(view), name).slice(-MOST_CHANNELS)];
  return { channels, event: choice.event && { ...choice.event, channels: [] } };
}
