"use strict";
// Small helpers for every page. Users' text reaches the page only through `element`, as text nodes.

const DATA = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/** `element("b", {className: "x"}, "text", child)`. Children that are null or false are left out. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null && child !== false));
  return node;
}

/** Rebuilds a node only when `key` has changed, so that a click, a selection or a scroll survives a refresh. Says if it did. */
function fill(node, key, build) {
  const text = JSON.stringify(key);
  if (node.filledFor === text) return false;
  node.replaceChildren(...build());
  node.filledFor = text;
  return true;
}

function figure(value, digits = 0) {
  if (value == null || Number.isNaN(value)) return "–";
  return value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/** A reading, with enough digits to show a change of a hundredth of `spread`. */
function reading(value, spread) {
  if (value == null || Number.isNaN(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e9 || (size > 0 && size < 1e-4 && spread < 1e-3)) return value.toPrecision(4);
  return figure(value, Math.min(6, Math.max(0, 2 - Math.floor(Math.log10(spread || size || 1)))));
}

const capital = (text) => text[0].toUpperCase() + text.slice(1);
const componentName = (index) => `z${index + 1}`;
