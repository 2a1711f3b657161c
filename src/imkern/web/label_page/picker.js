// Labelling by the first letters of a class's name, which also makes new classes.

import { addClass } from "./changes.js";
import { assign } from "./deciding.js";
import { byId, element, focusContent, setAttributes, typed } from "./dom.js";
import { classes } from "./store.js";
import { tint } from "./verdict.js";

const MOST_MATCHES = 7; // one more letter is quicker than reading more

const dialog = typed("picker", HTMLDialogElement);
const input = typed("picker-name", HTMLInputElement);
/** A choice without an id is a new class. @type {{id?: number, name: string}[]} */
let choices = [];
let active = 0;

/**
 * Without case and accents.
 * @param {string} text
 */
function folded(text) {
  return text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
}

/**
 * The classes that are called so, then those that start so, then those with a word that does.
 * @param {string} text
 */
function matching(text) {
  const start = folded(text);
  /** @type {((name: string) => boolean)[]} */
  const rules = [
    (name) => name === text,
    (name) => folded(name) === start,
    (name) => folded(name).startsWith(start),
    (name) => name.split(/[\s_-]+/).some((word) => folded(word).startsWith(start)),
  ];
  return [...new Set(rules.flatMap((fits) => classes().filter(({ name }) => fits(name))))];
}

function search() {
  const name = input.value.trim().normalize();
  choices = matching(name).slice(0, MOST_MATCHES);
  if (name && choices[0]?.name !== name) choices.push({ name });
  active = 0;
  draw();
}

function draw() {
  const options = choices.map(({ id, name }, position) => {
    const option = element("div", id ? "swatched" : "", id ? name : `New class “${name}”`);
    if (id) tint(option, id);
    setAttributes(option, { id: `match-${position}`, role: "option", "aria-selected": position === active });
    option.addEventListener("click", () => choose(position));
    return option;
  });
  byId("matches").replaceChildren(...options);
  setAttributes(input, { "aria-activedescendant": options[active]?.id ?? null });
}

/** @param {number} position */
function choose(position) {
  const choice = choices[position];
  dialog.close();
  focusContent();
  if (choice) assign(choice.id ?? addClass(choice.name).id);
}

/** @param {KeyboardEvent} event */
function press(event) {
  if (event.isComposing || !["Enter", "ArrowDown", "ArrowUp"].includes(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") return choose(active);
  active = Math.min(Math.max(active + (event.key === "ArrowDown" ? 1 : -1), 0), choices.length - 1);
  draw();
}

export function openPicker(firstLetter = "") {
  dialog.showModal();
  input.value = firstLetter;
  search();
}

export function setUpPicker() {
  input.addEventListener("input", search);
  input.addEventListener("keydown", press);
  dialog.addEventListener("click", (event) => {
    const isOutside = event.target === dialog;
    if (isOutside) dialog.close();
  });
}
