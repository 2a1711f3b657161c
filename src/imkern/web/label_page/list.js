// The pictures of the open screen. They keep their places while they are labelled, so nothing jumps.

/** @import {LabelChange, Picture} from "./types.js" */

import { call, causeOf, inTurn } from "./api.js";
import { measure, scrollTo } from "./layout.js";
import { current, showsPictures } from "./screens.js";
import { select, selection } from "./selection.js";
import { changed, isOpen, renderNow } from "./store.js";

export const list = {
  /** @type {Picture[]} */
  pictures: [],
  /** While it is, no key labels anything. */
  isLoading: true,
  failure: "",
};

let edition = 0; // grows with each list that is asked for, so that an answer for an earlier one is dropped
let isUpdateDue = false;

export function selectedPictures() {
  if (list.isLoading || !showsPictures()) return [];
  return [...selection.chosen].flatMap((position) => list.pictures[position] ?? []);
}

/** @returns {Picture | undefined} */
export function pictureAtCursor() {
  return list.isLoading || !showsPictures() ? undefined : list.pictures[selection.cursor];
}

/**
 * @param {number[]} [ids] By default, what the screen lists.
 * @returns {Promise<Picture[]>}
 */
async function fetchPictures(ids) {
  const { view, isPerClass, subject } = current();
  const query = new URLSearchParams({ view: ids ? "given" : view });
  for (const id of ids ?? []) query.append("picture", String(id));
  if (isPerClass) query.set("class", String(subject));
  if (view === "similar" && !ids) query.set("picture", String(subject));
  if (view === "suggested") query.set("n", String(measure().columns * measure().rows));
  return (await call("GET", `pictures?${query}`)).pictures;
}

/**
 * @param {Picture[]} pictures
 * @param {number} cursor
 */
function show(pictures, cursor) {
  Object.assign(list, { pictures, isLoading: false, failure: "" });
  select(Math.max(Math.min(cursor, pictures.length - 1), 0));
  renderNow(); // the grid needs its height before it can scroll
  scrollTo(selection.cursor);
}

/**
 * Ask for the screen's list anew. The old one stays in sight meanwhile.
 * @param {() => boolean} [isStillWanted] Asked when all earlier changes have been answered.
 */
export function load(isStillWanted = () => true) {
  edition += 1;
  const asked = edition;
  list.isLoading = true;
  changed();
  return inTurn(async () => {
    if (asked !== edition) return;
    try {
      const pictures = showsPictures() && isStillWanted() ? await fetchPictures() : list.pictures;
      const startsAtTop = ["similar", "copies"].includes(current().view);
      if (asked === edition) show(pictures, startsAtTop ? 0 : pictures.findIndex(isOpen));
    } catch (error) {
      if (asked === edition) Object.assign(list, { pictures: [], isLoading: false, failure: causeOf(error) });
      throw error;
    }
  });
}

export function openScreen() {
  Object.assign(list, { pictures: [], isLoading: true, failure: "" });
  renderNow(); // the number of suggestions depends on the room that this screen has
  return load();
}

/** After a change that may touch any picture. The cursor stays put, and so do suggestions while any waits. */
export async function refresh() {
  if (list.isLoading || !showsPictures()) return;
  const asked = edition;
  const batch = current().view === "suggested" ? list.pictures.map(({ id }) => id) : [];
  const same = batch.length ? await fetchPictures(batch) : [];
  const pictures = same.some(isOpen) ? same : await fetchPictures();
  if (asked !== edition) return;
  const position = pictures.findIndex(({ id }) => id === pictureAtCursor()?.id);
  show(pictures, position >= 0 ? position : pictures.findIndex(isOpen));
}

/** Suggestions follow each label. A selected picture keeps its guess, or Enter could accept one that was not seen. */
export function updateGuesses() {
  if (isUpdateDue) return;
  isUpdateDue = true;
  inTurn(async () => {
    isUpdateDue = false;
    const { pictures } = list;
    if (current().view !== "suggested" || list.isLoading || !pictures.length) return;
    const fresh = await fetchPictures(pictures.map(({ id }) => id));
    for (const { id, guess, confidence } of fresh) {
      const picture = pictures.find((one) => one.id === id);
      const isHeld = picture?.guess && picture.guess !== guess && selectedPictures().includes(picture);
      if (picture && !isHeld) Object.assign(picture, { guess, confidence });
    }
  });
}

/** @param {LabelChange[]} saved */
export function noteSaved(saved) {
  const byPicture = new Map(saved.map((change) => [change.picture, change]));
  for (const picture of list.pictures) {
    const change = byPicture.get(picture.id);
    if (change) Object.assign(picture, { label: change.label, skipped: change.skipped });
  }
}

/**
 * Put the cursor on a picture whose label was undone or redone.
 * @param {number} id
 * @param {number[]} batch The suggestions that it was among, which come back if others have replaced them.
 */
export async function reveal(id, batch) {
  const asked = edition;
  const isAway = !list.pictures.some((picture) => picture.id === id);
  const comesBack = isAway && batch.length > 0 && current().view === "suggested";
  const pictures = comesBack ? await fetchPictures(batch) : list.pictures;
  const position = pictures.findIndex((picture) => picture.id === id);
  if (position >= 0 && asked === edition && !list.isLoading) show(pictures, position);
}
