// The picture at the cursor at full resolution, or its explanation. It covers only the grid, so labelling goes on.

/** @import {Picture} from "./types.js" */

import { ask, causeOf } from "./api.js";
import { byId, element, setText, showIf } from "./dom.js";
import { list, pictureAtCursor } from "./list.js";
import { changed, onChange } from "./store.js";
import { drawVerdict, newMark } from "./verdict.js";

export const viewer = {
  /** @type {"picture" | "why" | null} */
  mode: null,
  isZoomed: false,
};

const area = byId("viewer-area");
const verdict = newMark();
/** @type {{id: number, mode: string} | null} */
let shown = null;
let underWay = new AbortController();

/** @param {"picture" | "why"} mode */
export function toggleViewer(mode) {
  viewer.mode = viewer.mode === mode ? null : mode;
  viewer.isZoomed = false;
  changed();
}

export function closeViewer() {
  viewer.mode = null;
  changed();
}

export function toggleZoom() {
  viewer.isZoomed = !viewer.isZoomed;
  changed();
}

/**
 * With the picture zoomed, the arrows move over it.
 * @param {number} right
 * @param {number} down
 */
export function pan(right, down) {
  area.scrollBy((right * area.clientWidth) / 4, (down * area.clientHeight) / 4);
}

/**
 * @param {string} address
 * @param {string} alt
 */
function image(address, alt) {
  return Object.assign(element("img"), { src: address, alt, draggable: false });
}

/** @param {Picture} picture */
async function fill({ id, name }) {
  underWay.abort();
  underWay = new AbortController();
  const { signal } = underWay;
  const isWhy = viewer.mode === "why";
  const waiting = "Working out why. After new labels, this first trains a model on them.";
  area.replaceChildren(isWhy ? element("p", "note", waiting) : image(`pictures/${id}/thumbnail`, name));
  setText(byId("viewer-size"), isWhy ? "" : "Loading the full size…");
  try {
    const content = await ask(`pictures/${id}/${isWhy ? "why" : "full"}`, { signal });
    const explanation = "The parts of the picture that decide its class, and the labelled pictures that they match";
    const full = image(URL.createObjectURL(content), isWhy ? explanation : name);
    await full.decode().finally(() => URL.revokeObjectURL(full.src));
    if (signal.aborted) return;
    area.replaceChildren(full);
    if (!isWhy) setText(byId("viewer-size"), `${full.naturalWidth} × ${full.naturalHeight}`);
  } catch (error) {
    if (signal.aborted) return;
    area.replaceChildren(element("p", "caution", causeOf(error)));
    setText(byId("viewer-size"), "");
  }
}

function draw() {
  const picture = pictureAtCursor();
  if (!picture && !list.isLoading) viewer.mode = null;
  // An explanation is slow, so it is never asked for unbidden.
  if (shown?.mode === "why" && shown.id !== picture?.id) viewer.mode = null;
  showIf(byId("viewer"), viewer.mode);
  if (!viewer.mode) {
    underWay.abort();
    shown = null;
  }
  if (!viewer.mode || !picture) return;
  if (shown?.id !== picture.id || shown.mode !== viewer.mode) fill(picture);
  shown = { id: picture.id, mode: viewer.mode };
  drawVerdict(verdict, picture);
  setText(byId("viewer-name"), picture.name);
  setText(byId("zoom-text"), viewer.isZoomed ? "Fit the window" : "Actual size");
  area.classList.toggle("zoomed", viewer.isZoomed);
}

export function setUpViewer() {
  byId("viewer-verdict").append(verdict);
  area.addEventListener("click", toggleZoom);
  onChange(draw);
}
