// One picture in the grid.

/** @import {Picture} from "./types.js" */

import { element, setAttributes, setText, showIf } from "./dom.js";
import { selection } from "./selection.js";
import { changed, changedOften, decisionOn, store } from "./store.js";
import { drawGuess, drawVerdict, guessFor, newMark } from "./verdict.js";

export class Tile {
  root = element("div", "tile");
  #image = element("img");
  #verdict = newMark();
  #doubt = newMark();
  #note = element("span", "tile-note");

  /** @param {Picture} picture */
  constructor({ id, name }) {
    setAttributes(this.root, { id: `picture-${id}`, role: "option", title: name });
    Object.assign(this.#image, { alt: "", draggable: false, decoding: "async", src: `pictures/${id}/thumbnail` });
    this.#image.onload = changedOften;
    this.#image.onerror = () => {
      store.broken.add(id);
      changed();
    };
    this.#doubt.classList.add("doubt");
    this.root.append(this.#image, this.#note, this.#doubt, this.#verdict);
  }

  get isLoaded() {
    return this.#image.complete && this.#image.naturalWidth > 0;
  }

  /**
   * @param {Picture} picture
   * @param {number} position
   * @param {number} total
   */
  draw(picture, position, total) {
    const isBroken = store.broken.has(picture.id);
    const set = picture.group === null ? "" : `Set ${picture.group + 1}`;
    const note = isBroken ? "Cannot be shown" : set;
    setText(this.#note, note);
    showIf(this.#image, !isBroken);

    const isDoubted = decisionOn(picture).label !== null && guessFor(picture);
    showIf(this.#doubt, isDoubted);
    const words = [
      picture.name,
      note,
      drawVerdict(this.#verdict, picture),
      isDoubted && drawGuess(this.#doubt, picture),
    ];

    this.root.classList.toggle("cursor", position === selection.cursor);
    this.root.classList.toggle("other-set", (picture.group ?? 0) % 2 === 1);
    setAttributes(this.root, {
      "aria-label": words.filter(Boolean).join(", "),
      "aria-selected": selection.chosen.has(position),
      "aria-posinset": position + 1,
      "aria-setsize": total,
    });
  }

  remove() {
    // Without its address the browser drops a request that still waits, and the tiles now in view come sooner.
    this.#image.onerror = null;
    this.#image.removeAttribute("src");
    this.root.remove();
  }
}
