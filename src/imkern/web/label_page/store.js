// What the page knows. Whoever alters it calls `changed`, and then every part of the page draws itself again.

/** @import {Class, LabelChange, Picture, State} from "./types.js" */

const TOAST_MILLISECONDS = 5000; // to read a sentence that comes unexpectedly

export const store = {
  /** The server's last word. @type {State | null} */
  state: null,
  /** Why no label can be kept now. @type {{kind: "gone" | "disk", cause: string} | null} */
  fault: null,
  /** Labels on their way to the server, by picture. @type {Map<number, LabelChange>} */
  unsaved: new Map(),
  /** Classes on their way there, under negative ids. @type {Map<number, Class>} */
  unsavedClasses: new Map(),
  /** The pictures that did not load. @type {Set<number>} */
  broken: new Set(),
  toast: "",
};

/** @type {((state: State) => void)[]} */
const renderers = [];
let isDue = false;
let isDueNextFrame = false;
let toastTimer = 0;

/** @param {(state: State) => void} renderer */
export function onChange(renderer) {
  renderers.push(renderer);
}

/** Draws once for all the changes of one event, and before the next paint. */
export function changed() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(renderNow);
}

/** For events that come in floods, such as scrolling and pictures that load: at most one drawing per frame. */
export function changedOften() {
  if (isDueNextFrame) return;
  isDueNextFrame = true;
  requestAnimationFrame(() => {
    isDueNextFrame = false;
    renderNow();
  });
}

export function renderNow() {
  isDue = false;
  if (!store.state) return;
  for (const renderer of renderers) renderer(store.state);
}

/** @param {string} text */
export function toast(text) {
  store.toast = text;
  clearTimeout(toastTimer);
  if (text) toastTimer = setTimeout(() => toast(""), TOAST_MILLISECONDS);
  changed();
}

export function classes() {
  return [...(store.state?.classes ?? []), ...store.unsavedClasses.values()];
}

/** @param {number | null} id */
export function classOf(id) {
  return classes().find((one) => one.id === id);
}

/**
 * What the user has decided, saved or not.
 * @param {Picture} picture
 */
export function decisionOn(picture) {
  return store.unsaved.get(picture.id) ?? picture;
}

/**
 * Whether it still waits for the user.
 * @param {Picture} picture
 */
export function isOpen(picture) {
  const { label, skipped } = decisionOn(picture);
  return label === null && !skipped && !store.broken.has(picture.id);
}
