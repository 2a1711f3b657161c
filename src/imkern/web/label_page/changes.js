// Sending labels and changes to classes, and taking them back. A label counts as saved only when the server says so.

/** @import {Change, Changed, LabelChange} from "./types.js" */

import { call, inTurn, isImpossible } from "./api.js";
import { list, load, noteSaved, refresh, reveal, updateGuesses } from "./list.js";
import { current } from "./screens.js";
import { changed, classOf, isOpen, store, toast } from "./store.js";
import { count } from "./words.js";

/**
 * One thing that the user did.
 * @typedef {object} Step
 * @property {string} words
 * @property {Change} change What makes it, or in the history what takes it back.
 * @property {number[]} batch The suggestions that were in sight.
 */

/** @type {Record<"undo" | "redo", Step[]>} */
export const history = { undo: [], redo: [] };

/** Steps that wait for their turn. They go in one request, so fast keys never build a backlog. @type {Step[] | null} */
let gathering = null;
/** The server's id for each class that had a provisional one. @type {Map<number | null, number>} */
const finalIds = new Map();
let lastProvisionalId = 0;

export function canKeep() {
  return store.fault?.kind !== "gone";
}

/**
 * @param {string} route
 * @param {object} [body]
 * @returns {Promise<Changed>}
 */
async function send(route, body) {
  const answer = await call("POST", route, body);
  store.state = answer.state;
  store.fault = null;
  return answer;
}

/** @param {LabelChange[]} labels */
function markUnsaved(labels) {
  for (const one of labels) store.unsaved.set(one.picture, one);
  changed();
}

/**
 * A picture that has been labelled again meanwhile stays marked.
 * @param {LabelChange[]} labels
 */
function unmark(labels) {
  for (const one of labels) if (store.unsaved.get(one.picture) === one) store.unsaved.delete(one.picture);
}

/**
 * Whether it succeeds or not, the pictures then show what the server has.
 * @param {Change} change
 */
async function sendChange({ classes, labels }) {
  try {
    const final = labels.map((one) => ({ ...one, label: finalIds.get(one.label) ?? one.label }));
    const { undo } = await send("change", { classes, labels: final });
    noteSaved(final);
    return undo;
  } finally {
    unmark(labels);
  }
}

/** @param {Step} step */
function remember(step) {
  history.undo.push(step);
  history.redo = [];
}

/**
 * Not if making that class has failed, of which the user has been told.
 * @param {Step} step
 */
function hasItsClass({ change }) {
  return change.labels.every(({ label }) => label === null || label > 0 || finalIds.has(label));
}

/** @param {Step[]} gathered */
async function sendSteps(gathered) {
  if (gathering === gathered) gathering = null;
  const steps = gathered.filter(hasItsClass);
  for (const step of gathered) if (!hasItsClass(step)) unmark(step.change.labels);
  if (!steps.length) return;
  const undo = await sendChange({ classes: [], labels: steps.flatMap(({ change }) => change.labels) });
  for (const step of steps) {
    // The undoing change lists the labels backwards, so the first step's are at its end.
    const labels = undo.labels.splice(-step.change.labels.length);
    remember({ ...step, change: { classes: [], labels } });
  }
  updateGuesses();
}

/**
 * @param {LabelChange[]} labels
 * @param {string} words What it does, as in "Undone: …".
 */
export function saveLabels(labels, words) {
  markUnsaved(labels);
  const batch = current().view === "suggested" ? list.pictures.map(({ id }) => id) : [];
  const steps = gathering ?? [];
  steps.push({ words, change: { classes: [], labels }, batch });
  if (!gathering) inTurn(() => sendSteps(steps));
  gathering = steps;
}

/**
 * Labels that are given later must also arrive later.
 * @param {() => Promise<unknown>} job
 */
function afterLabels(job) {
  gathering = null;
  return inTurn(job);
}

/**
 * Gives a provisional id, with which pictures can be labelled at once, and whether the class was made.
 * @param {string} name
 */
export function addClass(name) {
  lastProvisionalId -= 1;
  const id = lastProvisionalId;
  store.unsavedClasses.set(id, { id, name, labelled: 0, guessed: 0 });
  changed();
  const isMade = afterLabels(async () => {
    try {
      const { undo, made = id } = await send("classes", { name });
      finalIds.set(id, made);
      for (const one of store.unsaved.values()) if (one.label === id) one.label = made;
      remember({ words: `making the class ${name}`, change: undo, batch: [] });
    } finally {
      store.unsavedClasses.delete(id);
    }
  });
  return { id, isMade };
}

/**
 * @param {string} route
 * @param {object | undefined} body
 * @param {string} words
 */
function changeClasses(route, body, words, announcement = "") {
  return afterLabels(async () => {
    const { undo } = await send(route, body);
    remember({ words, change: undo, batch: [] });
    toast(announcement);
    await refresh();
  });
}

/**
 * @param {number} id
 * @param {string} name
 */
export function renameClass(id, name) {
  return changeClasses("change", { classes: [{ id, name }] }, `renaming ${classOf(id)?.name} to ${name}`);
}

/** @param {number} id */
export function deleteClass(id) {
  const { name, labelled = 0 } = classOf(id) ?? {};
  const announcement = `Deleted ${name} and its ${count(labelled, "label")}. Undo brings them back.`;
  return changeClasses("change", { classes: [{ id, name: null }] }, `deleting ${name}`, announcement);
}

/**
 * @param {number} source
 * @param {number} target
 */
export function mergeClasses(source, target) {
  const names = `${classOf(source)?.name} into ${classOf(target)?.name}`;
  return changeClasses("merge", { source, target }, `merging ${names}`, `Merged ${names}.`);
}

export function takeFolderLabels() {
  return changeClasses("folder-labels", undefined, "taking the sub-folders as labels");
}

/** @param {"undo" | "redo"} direction */
export function travel(direction) {
  return afterLabels(async () => {
    const step = history[direction].at(-1);
    if (!step) return;
    const { classes, labels } = step.change;
    if (!classes.length) markUnsaved(labels);
    const change = await sendChange(step.change).catch((error) => {
      // Another tab has made it impossible, and it must not block the steps before it.
      if (isImpossible(error)) history[direction].pop();
      throw error;
    });
    history[direction].pop();
    history[direction === "undo" ? "redo" : "undo"].push({ ...step, change });
    toast(`${direction === "undo" ? "Undone" : "Redone"}: ${step.words}.`);
    if (classes.length || !labels.length) return refresh();
    await reveal(labels[direction === "undo" ? labels.length - 1 : 0].picture, step.batch);
    if (current().view === "suggested" && !list.pictures.some(isOpen)) load();
    else updateGuesses();
  });
}
