// Each thing that a key or a button does. Letters are left free for the names of classes.

import { canKeep, history, travel } from "./changes.js";
import { accept, confirmScreenful, guessesInView, selectedDecisions, skip, unlabel } from "./deciding.js";
import { typed } from "./dom.js";
import { list, load, pictureAtCursor, selectedPictures } from "./list.js";
import { openPicker } from "./picker.js";
import { current, go, STEPS, showsPictures } from "./screens.js";
import { select, selection } from "./selection.js";
import { classes, decisionOn, store } from "./store.js";
import { guessFor } from "./verdict.js";
import { closeViewer, toggleViewer, toggleZoom, viewer } from "./viewer.js";

/**
 * @typedef {object} Command
 * @property {string[]} keys The first is the one that is shown.
 * @property {string} help
 * @property {() => unknown} run
 * @property {() => unknown} [can]
 */

export function canLabel() {
  return canKeep() && selectedPictures().length > 0;
}

/** Other pictures and explanations would give away the hidden guess. */
function canLookAround() {
  return current().view !== "check" && pictureAtCursor();
}

function canExplain() {
  const picture = pictureAtCursor();
  return picture && canLookAround() && (picture.guess || decisionOn(picture).label);
}

/**
 * @template T
 * @param {T[]} ring
 * @param {T} item
 * @param {number} by
 */
function neighbour(ring, item, by) {
  return ring[(ring.indexOf(item) + by + ring.length) % ring.length];
}

/** @param {number} by */
function stepThroughClasses(by) {
  const { view, subject } = current();
  const ids = classes().map(({ id }) => id);
  go(view, neighbour(ids, subject, by));
}

/** @type {Record<string, Command>} */
export const COMMANDS = {
  accept: {
    keys: ["Enter"],
    help: "Accept the guess",
    run: accept,
    can: () => canLabel() && selectedPictures().some(guessFor),
  },
  confirm: {
    keys: ["Shift+Enter"],
    help: "Confirm all guesses in view",
    run: confirmScreenful,
    can: () => canKeep() && showsPictures() && !viewer.mode && guessesInView().length,
  },
  skip: { keys: ["-"], help: "Skip, and do not ask again", run: skip, can: canLabel },
  clear: {
    keys: ["Delete", "Backspace"],
    help: "Take back the label or the skip",
    run: unlabel,
    can: () => canLabel() && selectedDecisions().length,
  },
  name: { keys: ["+"], help: "Type any name, such as a number", run: () => openPicker(), can: canLabel },
  undo: {
    keys: ["Ctrl+Z"],
    help: "Undo",
    run: () => travel("undo"),
    can: () => canKeep() && (history.undo.length || store.unsaved.size),
  },
  redo: {
    keys: ["Ctrl+Shift+Z", "Ctrl+Y"],
    help: "Redo",
    run: () => travel("redo"),
    can: () => canKeep() && history.redo.length,
  },
  all: {
    keys: ["Ctrl+A"],
    help: "Select the whole list",
    run: () => select(selection.cursor, list.pictures.keys()),
    can: pictureAtCursor,
  },
  enlarge: { keys: ["Space"], help: "Enlarge", run: () => toggleViewer("picture"), can: pictureAtCursor },
  zoom: { keys: ["*"], help: "When enlarged: actual size", run: toggleZoom, can: () => viewer.mode },
  close: {
    keys: ["Escape"],
    help: "Close, or select one picture only",
    run: () => (viewer.mode ? closeViewer() : select(selection.cursor)),
  },
  similar: { keys: ["="], help: "More like this", run: () => go("similar", pictureAtCursor()?.id), can: canLookAround },
  why: { keys: ["!"], help: "Why this class", run: () => toggleViewer("why"), can: canExplain },
  suggest: { keys: ["."], help: "New suggestions", run: () => load(), can: () => current().view === "suggested" },
  nextStep: { keys: [">"], help: "Next screen", run: () => go(neighbour(STEPS, current().step, 1)) },
  previousStep: { keys: ["<"], help: "Previous screen", run: () => go(neighbour(STEPS, current().step, -1)) },
  nextClass: {
    keys: ["]"],
    help: "In review: next class",
    run: () => stepThroughClasses(1),
    can: () => current().isPerClass,
  },
  previousClass: {
    keys: ["["],
    help: "In review: previous class",
    run: () => stepThroughClasses(-1),
    can: () => current().isPerClass,
  },
  help: { keys: ["?"], help: "This list", run: () => typed("help", HTMLDialogElement).showModal() },
};

/** @param {Command} command */
export function isAvailable({ can }) {
  return !can || Boolean(can());
}
