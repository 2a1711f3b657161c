// From a key to what it does.

import { COMMANDS, canLabel, isAvailable } from "./commands.js";
import { assign } from "./deciding.js";
import { focusContent } from "./dom.js";
import { measure, scrollTo } from "./layout.js";
import { list, pictureAtCursor } from "./list.js";
import { openPicker } from "./picker.js";
import { extendTo, select, selection } from "./selection.js";
import { classes } from "./store.js";
import { pan, viewer } from "./viewer.js";

/** The keys of the first ten classes. */
export const DIGITS = [..."1234567890"];

/** Columns to the right, and rows down. @type {Record<string, [number, number]>} */
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/**
 * As commands name it. A sign is just itself, whichever modifiers a keyboard needs for it.
 * @param {KeyboardEvent} event
 */
function nameOf(event) {
  const key = event.key === " " ? "Space" : event.key;
  const isAltGraph = event.ctrlKey && event.altKey;
  const shift = event.shiftKey ? "Shift+" : "";
  if (event.metaKey || (event.ctrlKey && !isAltGraph)) return `Ctrl+${shift}${key.toUpperCase()}`;
  if (event.altKey && /^(\w|Arrow.*|Home)$/.test(key)) return `Alt+${key}`; // these are the browser's
  return key === "Enter" ? `${shift}${key}` : key;
}

/**
 * Where a key takes the cursor, if it is one that does.
 * @param {string} key
 * @returns {number | undefined}
 */
function destination(key) {
  const { columns, rows } = measure();
  const { cursor } = selection;
  const last = list.pictures.length - 1;
  if (key in ARROWS) {
    const [right, down] = ARROWS[key];
    const position = cursor + right + down * columns;
    const isInList = position >= 0 && Math.floor(position / columns) <= Math.floor(last / columns);
    return isInList ? Math.min(position, last) : cursor;
  }
  const page = columns * rows;
  return { PageUp: Math.max(cursor - page, 0), PageDown: Math.min(cursor + page, last), Home: 0, End: last }[key];
}

/**
 * Gives whether the key was one that moves.
 * @param {string} key
 * @param {boolean} extend
 */
function move(key, extend) {
  const position = pictureAtCursor() && destination(key);
  if (position === undefined) return false;
  focusContent();
  if (viewer.mode && viewer.isZoomed && key in ARROWS) {
    pan(...ARROWS[key]);
    return true;
  }
  if (extend) extendTo(position);
  else select(position);
  scrollTo(position);
  return true;
}

/**
 * @param {string} key
 * @returns {(() => unknown) | undefined}
 */
function actionFor(key) {
  const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(key));
  if (command) return isAvailable(command) ? command.run : undefined;
  const numbered = classes()[DIGITS.indexOf(key)];
  if (numbered) return () => assign(numbered.id);
  if (/^\p{L}$/u.test(key) && canLabel()) return () => openPicker(key);
  return undefined;
}

/** @param {KeyboardEvent} event */
function press(event) {
  const { target } = event;
  if (!(target instanceof Element) || target.closest("input, select, dialog, #editor")) return;
  const key = nameOf(event);
  const pressesAControl = ["Enter", "Space"].includes(key) && target.closest("button, a");
  if (pressesAControl) return;
  if (move(key, event.shiftKey)) return event.preventDefault();
  const action = actionFor(key);
  if (!action) return;
  event.preventDefault();
  // A key that is held down must not label pictures that no one has looked at.
  if (!event.repeat) action();
}

export function setUpKeyboard() {
  document.addEventListener("keydown", press);
}
