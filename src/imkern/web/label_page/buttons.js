// The buttons of the commands, each with its key, and the list of all keys.

import { COMMANDS, isAvailable } from "./commands.js";
import { guessesInView } from "./deciding.js";
import { byId, element, focusContent, setAttributes, setText, showIf, typed } from "./dom.js";
import { list, selectedPictures } from "./list.js";
import { current, showsPictures } from "./screens.js";
import { onChange } from "./store.js";
import { count, number } from "./words.js";

const IS_APPLE = /Mac|iPad|iPhone/.test(navigator.userAgent);

/** @param {string} key */
function keyCap(key) {
  const short = key.replace("Delete", "Del").replace("Escape", "Esc");
  return element("kbd", "", IS_APPLE ? short.replace("Ctrl+", "⌘") : short);
}

/** @param {string} name */
function buttonOf(name) {
  const button = document.querySelector(`[data-command="${name}"]`);
  return button instanceof HTMLButtonElement ? button : null;
}

function draw() {
  const { view } = current();
  const isOffered = {
    suggest: view === "suggested",
    confirm: ["suggested", "guessed", "similar"].includes(view),
  };
  for (const [name, command] of Object.entries(COMMANDS)) {
    buttonOf(name)?.toggleAttribute("disabled", !isAvailable(command));
  }
  for (const [name, isShown] of Object.entries(isOffered)) buttonOf(name)?.toggleAttribute("hidden", !isShown);
  const nGuesses = guessesInView().length;
  setText(byId("confirm-text"), nGuesses ? `Confirm ${count(nGuesses, "guess", "guesses")}` : "Confirm guesses");
  showIf(byId("actions"), showsPictures());
  const total = list.pictures.length;
  setText(byId("selected"), total ? `${number(selectedPictures().length)} of ${number(total)} selected` : "");
}

export function setUpButtons() {
  for (const [name, { keys, help, run }] of Object.entries(COMMANDS)) {
    const row = element("div");
    row.append(element("dt"), element("dd", "", help));
    row.children[0].append(keyCap(keys[0]));
    byId("keys").append(row);

    const button = buttonOf(name);
    if (!button) continue;
    const cap = keyCap(keys[0]);
    setAttributes(cap, { "aria-hidden": true });
    setAttributes(button, { title: `${help} (${cap.textContent})` });
    setAttributes(button, { "aria-keyshortcuts": keys[0].replace("Ctrl", IS_APPLE ? "Meta" : "Control") });
    button.append(cap);
    button.addEventListener("click", () => {
      focusContent();
      run();
    });
  }
  byId("close-help").addEventListener("click", () => typed("help", HTMLDialogElement).close());
  onChange(draw);
}
