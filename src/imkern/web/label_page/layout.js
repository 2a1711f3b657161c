// Where each tile of the grid lies. Whole rows fill the window, so "a screenful" has no half-seen pictures.

import { byId } from "./dom.js";

const NARROWEST_TILE = 150; // pixels, at which a photo is still told at a glance
const MOST_COLUMNS = 8; // on a wide screen the tiles grow, and a batch of suggestions does not
const MOST_ROWS = 6;
const SEEN = 0.85; // of a row's height; a row that shows less is not in view

export const grid = byId("grid");

export function measure() {
  const columns = Math.min(Math.max(Math.floor(grid.clientWidth / NARROWEST_TILE), 1), MOST_COLUMNS);
  const width = Math.max(Math.floor(grid.clientWidth / columns), 1);
  const rows = Math.min(Math.max(Math.round(grid.clientHeight / width), 1), MOST_ROWS);
  const height = Math.max(Math.floor(grid.clientHeight / rows), 1);
  return { columns, rows, width, height };
}

/** The positions in view are from `start` up to, but without, `end`. */
export function inView() {
  const { columns, height } = measure();
  const firstRow = Math.ceil(grid.scrollTop / height - (1 - SEEN));
  const endRow = Math.floor((grid.scrollTop + grid.clientHeight) / height + (1 - SEEN));
  return { start: Math.max(firstRow, 0) * columns, end: endRow * columns };
}

/**
 * Scroll no further than needed, or so far that the tile's row is the first.
 * @param {number} position
 */
export function scrollTo(position, toTop = false) {
  const { columns, rows, height } = measure();
  const top = Math.floor(position / columns) * height;
  const least = toTop ? top : top - (rows - 1) * height;
  grid.scrollTop = Math.min(Math.max(grid.scrollTop, least), top);
}
