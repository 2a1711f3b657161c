// The screen that exports folders, a table and a model.

/** @import {Job, State} from "./types.js" */

import { ask, causeOf, inTurn, order } from "./api.js";
import { byId, element, setAttributes, setText, showIf, typed } from "./dom.js";
import { current } from "./screens.js";
import { onChange, store } from "./store.js";
import { number } from "./words.js";

const DOWNLOAD_MILLISECONDS = 60_000; // for which a file stays ready, while the browser asks where to save it

const destination = typed("destination", HTMLInputElement);
/** The server tells only of its last job, so the other kind's outcome is kept here. @type {Map<string, Job>} */
const jobs = new Map();
/** The labels' revision when this page last asked for a model. A model of other labels is not offered. */
let trainedRevision = -1;

/**
 * Fetched first, so that a refusal shows as words and not as a broken download.
 * @param {string} what
 * @param {string} name
 */
function download(what, name) {
  return inTurn(async () => {
    const href = URL.createObjectURL(await ask(`api/export/${what}`));
    Object.assign(element("a"), { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), DOWNLOAD_MILLISECONDS);
  });
}

/** @param {Job | undefined} job */
function inWords(job) {
  if (job?.phase === "failed") return `It failed. ${causeOf(job.message)}`;
  if (job?.phase !== "running") return job?.message ?? "";
  return job.what === "model" ? "Training…" : `Sorted ${number(job.done)} of ${number(job.total)}…`;
}

/** @param {State} state */
function draw(state) {
  showIf(byId("export"), current().view === "export");
  setText(byId("store"), state.store);
  // The default value shows until the user types one of their own.
  if (destination.defaultValue !== state.destination) destination.defaultValue = state.destination;
  if (state.export) jobs.set(state.export.what, state.export);
  for (const what of ["folders", "model"]) {
    setText(byId(`${what}-status`), inWords(jobs.get(what)));
    byId(`${what}-status`).classList.toggle("caution", jobs.get(what)?.phase === "failed");
  }
  const sorting = jobs.get("folders");
  showIf(byId("folders-bar"), sorting?.phase === "running");
  setAttributes(byId("folders-bar"), { max: sorting?.total ?? 1, value: sorting?.done ?? 0 });
  showIf(byId("download-model"), jobs.get("model")?.phase === "done" && trainedRevision === state.revision);
  // Not `disabled`, which would drop the keyboard's focus.
  for (const id of ["sort", "train"]) setAttributes(byId(id), { "aria-disabled": state.export?.phase === "running" });
}

export function setUpExports() {
  byId("folders").addEventListener("submit", (event) => {
    event.preventDefault();
    order("POST", "export/folders", { destination: destination.value, link: typed("link", HTMLInputElement).checked });
  });
  byId("train").addEventListener("click", async () => {
    if (await order("POST", "export/model")) trainedRevision = store.state?.revision ?? -1;
  });
  byId("download-table").addEventListener("click", () => download("table", "labels.csv"));
  byId("download-model").addEventListener("click", () => download("model", "model.imkern"));
  onChange(draw);
}
