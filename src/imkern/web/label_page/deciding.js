// Labelling the selected pictures, and where the cursor goes then.

/** @import {Picture} from "./types.js" */

import { canKeep, saveLabels } from "./changes.js";
import { seenPictures } from "./grid.js";
import { scrollTo } from "./layout.js";
import { list, load, selectedPictures } from "./list.js";
import { current } from "./screens.js";
import { select, selection } from "./selection.js";
import { classOf, decisionOn, isOpen, toast } from "./store.js";
import { guessFor } from "./verdict.js";
import { count } from "./words.js";

/**
 * Gives whether they were taken.
 * @param {Picture[]} pictures
 * @param {(picture: Picture) => number | null} labelOf
 * @param {string} words
 */
function decide(pictures, labelOf, words, skipped = false) {
  if (!pictures.length) return false;
  if (!canKeep()) {
    toast("That was not taken, since it could not be saved.");
    return false;
  }
  const labels = pictures.map((picture) => ({ picture: picture.id, label: labelOf(picture), skipped }));
  saveLabels(labels, words);
  return true;
}

/**
 * To the next picture that waits. When no suggestion does, new ones come.
 * @param {number} after
 */
function advance(after = selection.cursor, toTop = false) {
  const { view } = current();
  const { pictures } = list;
  const isDone = () => !list.pictures.some(isOpen);
  if (view === "suggested" && isDone()) {
    load(isDone); // a label that fails to be saved leaves its picture waiting
    return;
  }
  const mustFinish = view === "suggested" || view === "check";
  const takesEach = ["labelled", "skipped", "suspect", "copies"].includes(view);
  let next = pictures.findIndex((picture, position) => position > after && (takesEach || isOpen(picture)));
  if (next < 0 && mustFinish) next = pictures.findIndex(isOpen);
  select(next < 0 ? selection.cursor : next);
  scrollTo(selection.cursor, toTop);
}

/** @param {number} classId */
export function assign(classId) {
  const pictures = selectedPictures();
  const words = `labelling ${count(pictures.length, "picture")} as ${classOf(classId)?.name}`;
  if (decide(pictures, () => classId, words)) advance();
}

export function skip() {
  const pictures = selectedPictures();
  if (decide(pictures, () => null, `skipping ${count(pictures.length, "picture")}`, true)) advance();
}

export function selectedDecisions() {
  return selectedPictures().filter((picture) => decisionOn(picture).label !== null || decisionOn(picture).skipped);
}

export function unlabel() {
  const pictures = selectedDecisions();
  decide(pictures, () => null, `unlabelling ${count(pictures.length, "picture")}`);
}

/** @param {Picture[]} pictures */
function acceptGuesses(pictures) {
  return decide(pictures, ({ guess }) => guess, `accepting ${count(pictures.length, "guess", "guesses")}`);
}

export function accept() {
  if (acceptGuesses(selectedPictures().filter(guessFor))) advance();
}

/** A guess is never confirmed for a picture that has not been on the screen. */
export function guessesInView() {
  return list.isLoading ? [] : seenPictures().filter((picture) => isOpen(picture) && guessFor(picture));
}

export function confirmScreenful() {
  const pictures = guessesInView();
  if (acceptGuesses(pictures)) advance(list.pictures.indexOf(pictures[0]), true);
}
