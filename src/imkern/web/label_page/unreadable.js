// The files that cannot be read, each with its cause.

import { call, inTurn } from "./api.js";
import { byId, element, setText, showIf } from "./dom.js";
import { current } from "./screens.js";
import { onChange } from "./store.js";

let nListed = 0;

async function fill() {
  /** @type {{pictures: {name: string, cause: string}[]}} */
  const { pictures } = await call("GET", "unreadable");
  const rows = document.createDocumentFragment();
  for (const { name, cause } of pictures) rows.append(element("dt", "", name), element("dd", "", cause));
  byId("causes").replaceChildren(rows);
}

export function setUpUnreadable() {
  onChange(({ n_unreadable, progress }) => {
    const isOpen = current().view === "unreadable";
    showIf(byId("unreadable"), isOpen);
    showIf(byId("unreadable-note"), !n_unreadable);
    setText(byId("unreadable-note"), progress.phase === "ready" ? "Every file could be read." : "None so far.");
    if (!isOpen || nListed === n_unreadable) return;
    nListed = n_unreadable;
    inTurn(fill);
  });
}
