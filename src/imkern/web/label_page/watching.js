// Following the server: its progress, the changes of other tabs, and whether it is still there.

/** @import {State} from "./types.js" */

import { call, inTurn } from "./api.js";
import { dropTiles } from "./grid.js";
import { list, openScreen, refresh, updateGuesses } from "./list.js";
import { drawFault } from "./status.js";
import { store } from "./store.js";

const PAUSE_MILLISECONDS = 1000; // progress looks alive, and the questions cost the describing next to nothing

/**
 * @param {State | null} before
 * @param {State} now
 */
async function follow(before, now) {
  if (!before) {
    openScreen();
    return;
  }
  const isBack = store.fault?.kind === "gone";
  if (isBack) {
    store.fault = null;
    store.broken.clear();
    dropTiles();
  }
  const hasOtherChanges = now.revision !== before.revision || now.check?.size !== before.check?.size;
  const hasProgressed = now.progress.done !== before.progress.done || now.progress.phase !== before.progress.phase;
  if (isBack || hasOtherChanges || (hasProgressed && !list.pictures.length)) await refresh();
  else if (hasProgressed) updateGuesses();
}

async function look() {
  await inTurn(async () => {
    /** @type {State} */
    const now = await call("GET", "state");
    const before = store.state;
    store.state = now;
    await follow(before, now);
  });
  drawFault();
}

export async function watch() {
  // A tab in the background is given few turns, and must be right before the first key reaches it.
  window.addEventListener("focus", look);
  while (true) {
    await look();
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MILLISECONDS));
  }
}
