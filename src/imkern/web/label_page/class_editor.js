// The form that makes, renames, merges and deletes a class. It opens in the list, under that class.

import { addClass, deleteClass, mergeClasses, renameClass } from "./changes.js";
import { byId, focusContent, setOptions, setText, showIf, typed } from "./dom.js";
import { classes, classOf, onChange } from "./store.js";

// Held here, since they leave the document with the row of a class that is deleted.
const form = byId("editor");
const input = typed("editor-name", HTMLInputElement);
const target = typed("editor-target", HTMLSelectElement);
/** The class in the form, or null for a new one. @type {number | null} */
let edited = null;

function close() {
  showIf(form, false);
  byId("class-area").append(form);
  edited = null;
  focusContent();
}

/** So that a class can be made with the mouse alone. */
function unusedName() {
  const names = new Set(classes().map(({ name }) => name));
  let number = names.size + 1;
  while (names.has(`Class ${number}`)) number += 1;
  return `Class ${number}`;
}

/**
 * @param {number | null} id
 * @param {HTMLElement} parent
 */
export function openEditor(id, parent) {
  if (!form.hidden && id === edited) return close();
  edited = id;
  parent.append(form);
  const others = classes().filter((one) => one.id !== id && one.id > 0);
  setOptions(
    target,
    others.map((one) => ({ id: one.id, name: `into ${one.name}` })),
  );
  setText(byId("editor-save"), id === null ? "Add" : "Rename");
  showIf(byId("editor-delete"), id !== null);
  showIf(byId("editor-merging"), id !== null && others.length);
  showIf(form, true);
  input.value = classOf(id)?.name ?? unusedName();
  input.setCustomValidity("");
  input.focus();
  input.select();
  form.scrollIntoView({ block: "nearest" });
}

/**
 * The form closes at once, so that the next key labels.
 * @param {(id: number) => unknown} change
 */
function finish(change) {
  const id = edited;
  close();
  if (id !== null) change(id);
}

/** @param {Event} event */
function save(event) {
  event.preventDefault();
  const name = input.value.trim().normalize();
  const isTaken = classes().some((one) => one.name === name && one.id !== edited);
  input.setCustomValidity(isTaken ? "There is a class of this name already." : name ? "" : "A class needs a name.");
  if (!input.reportValidity()) return;
  if (edited === null) addClass(name);
  finish((id) => name === classOf(id)?.name || renameClass(id, name));
}

export function setUpClassEditor() {
  byId("add-class").addEventListener("click", () => openEditor(null, byId("class-area")));
  byId("editor-cancel").addEventListener("click", close);
  byId("editor-delete").addEventListener("click", () => finish(deleteClass));
  byId("editor-merge").addEventListener("click", () => finish((id) => mergeClasses(id, Number(target.value))));
  form.addEventListener("submit", save);
  form.addEventListener("keydown", (event) => event.key === "Escape" && close());
  input.addEventListener("input", () => input.setCustomValidity(""));
  onChange(() => {
    if (edited !== null && !classOf(edited)) close();
  });
}
