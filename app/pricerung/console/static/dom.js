// Helpers for the other scripts. All are classic scripts, so that the report can inline them.
"use strict";

const find = (selector, root = document) => root.querySelector(selector);
const findAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** The JSON that the page put inside this element. */
const dataOf = (node) => JSON.parse(find(":scope > script", node).textContent);

/** Children that are strings become text, never markup. `onclick` and the like are listeners. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child != null) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Cuts the middle, since names of one range tend to differ at the end. */
function shorten(text, most) {
  const tail = Math.floor(most / 3);
  return text.length > most ? `${text.slice(0, most - tail - 1)}…${text.slice(-tail)}` : text;
}
