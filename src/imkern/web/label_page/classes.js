// The list of classes, with their keys and counts.

/** @import {Class} from "./types.js" */

import { openEditor } from "./class_editor.js";
import { canLabel } from "./commands.js";
import { assign } from "./deciding.js";
import { byId, element, focusContent, setAttributes, setText, showIf } from "./dom.js";
import { DIGITS } from "./keyboard.js";
import { current, go, showsPictures } from "./screens.js";
import { classes, onChange } from "./store.js";
import { tint } from "./verdict.js";
import { count, number } from "./words.js";

class Row {
  root = element("li");
  #assign = element("button", "assign quiet");
  #digit = element("kbd");
  #name = element("span", "name");
  #labelled = element("a", "labelled");
  #guessed = element("a", "guessed");
  #edit = element("button", "edit quiet", "…");

  /** @param {number} id */
  constructor(id) {
    tint(this.root, id);
    this.#labelled.href = `#labelled/${id}`;
    this.#guessed.href = `#guessed/${id}`;
    this.#assign.append(this.#digit, this.#name);
    this.#assign.addEventListener("click", () => {
      focusContent();
      if (showsPictures()) assign(id);
      else go("guessed", id);
    });
    this.#edit.addEventListener("click", () => openEditor(id, this.root));
    this.#edit.disabled = id < 0;
    const line = element("div", "class-line");
    line.append(this.#assign, this.#labelled, this.#guessed, this.#edit);
    this.root.append(line);
  }

  /**
   * @param {Class} shown
   * @param {string} digit
   * @param {boolean} labels Whether a click would label.
   */
  draw({ name, labelled, guessed }, digit, labels) {
    setText(this.#digit, digit);
    setText(this.#name, name);
    setText(this.#labelled, number(labelled));
    setText(this.#guessed, number(guessed));
    describe(this.#assign, labels ? `Label as ${name}` : name);
    describe(this.#labelled, `Show ${count(labelled, "picture")} labelled ${name}`);
    describe(this.#guessed, `Show ${count(guessed, "picture")} guessed to be ${name}`);
    describe(this.#edit, `Rename, merge or delete ${name}`);
  }
}

/**
 * @param {HTMLElement} control
 * @param {string} words
 */
function describe(control, words) {
  setAttributes(control, { "aria-label": words, title: words });
}

/** They last, so that the focus stays where it is. @type {Map<number, Row>} */
const rows = new Map();

function draw() {
  const all = classes();
  const ids = new Set(all.map(({ id }) => id));
  for (const [id, row] of rows) {
    if (ids.has(id)) continue;
    row.root.remove();
    rows.delete(id);
  }
  const container = byId("classes");
  const { isPerClass, subject } = current();
  const labels = canLabel();
  all.forEach((one, position) => {
    const row = rows.get(one.id) ?? new Row(one.id);
    rows.set(one.id, row);
    if (container.children[position] !== row.root) container.insertBefore(row.root, container.children[position]);
    row.draw(one, DIGITS[position] ?? "", labels);
    row.root.classList.toggle("open", isPerClass && subject === one.id);
  });
  showIf(byId("no-classes"), !all.length);
}

export function setUpClasses() {
  onChange(draw);
}
