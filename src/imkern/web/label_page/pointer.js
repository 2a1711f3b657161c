// Selecting with the mouse: click, Shift-click, Ctrl-click, and dragging a band. A finger taps, and drags to scroll.

import { byId, showIf } from "./dom.js";
import { grid, measure } from "./layout.js";
import { list } from "./list.js";
import { extendTo, range, select, selection, toggle } from "./selection.js";
import { toggleViewer } from "./viewer.js";

/** @typedef {{x: number, y: number}} Point In the scrolled content. */

const LEAST_DRAG = 6; // pixels; a hand moves less than this in a click

const band = byId("band");
/** @type {{from: Point, kept: number[]} | null} */
let drag = null;
let wasDragged = false;

/** @param {MouseEvent} event */
function pointOf(event) {
  const { left, top } = grid.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top + grid.scrollTop };
}

/**
 * The positions of the tiles that a rectangle touches.
 * @param {Point} from
 * @param {Point} to
 */
function touched(from, to) {
  const { columns, width, height } = measure();
  const spannedColumns = range(Math.floor(from.x / width), Math.floor(to.x / width));
  const spannedRows = range(Math.floor(from.y / height), Math.floor(to.y / height));
  const realColumns = spannedColumns.filter((column) => column >= 0 && column < columns);
  const positions = spannedRows.flatMap((row) => realColumns.map((column) => row * columns + column));
  return positions.filter((position) => position >= 0 && position < list.pictures.length);
}

/** @param {PointerEvent} event */
function press(event) {
  wasDragged = false;
  const from = pointOf(event);
  const isOnScrollbar = from.x >= grid.clientWidth;
  if (event.button !== 0 || event.pointerType === "touch" || isOnScrollbar) return;
  const adds = event.shiftKey || event.ctrlKey || event.metaKey;
  drag = { from, kept: adds ? [...selection.chosen] : [] };
  grid.setPointerCapture(event.pointerId);
}

/** @param {PointerEvent} event */
function move(event) {
  if (!drag) return;
  const { from, kept } = drag;
  const to = pointOf(event);
  wasDragged ||= Math.hypot(to.x - from.x, to.y - from.y) >= LEAST_DRAG;
  if (!wasDragged) return;
  // The band must not reach past the content, or it would make more of it to scroll.
  to.x = Math.min(to.x, grid.clientWidth);
  to.y = Math.min(to.y, grid.scrollHeight);
  grid.scrollTop = Math.min(Math.max(grid.scrollTop, to.y - grid.clientHeight), to.y);
  showIf(band, true);
  Object.assign(band.style, {
    left: `${Math.min(from.x, to.x)}px`,
    top: `${Math.min(from.y, to.y)}px`,
    width: `${Math.abs(to.x - from.x)}px`,
    height: `${Math.abs(to.y - from.y)}px`,
  });
  const positions = touched(from, to);
  select(positions.at(-1) ?? selection.cursor, [...kept, ...positions], positions[0]);
}

function release() {
  drag = null;
  showIf(band, false);
}

/** @param {MouseEvent} event */
function click(event) {
  const [position] = touched(pointOf(event), pointOf(event));
  if (wasDragged || position === undefined) return;
  if (event.shiftKey) extendTo(position);
  else if (event.ctrlKey || event.metaKey) toggle(position);
  else select(position);
  if (event.detail === 2 && selection.chosen.size === 1) toggleViewer("picture");
}

export function setUpPointer() {
  grid.addEventListener("pointerdown", press);
  grid.addEventListener("pointermove", move);
  grid.addEventListener("lostpointercapture", release);
  grid.addEventListener("click", click);
}
