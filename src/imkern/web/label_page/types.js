// What the server sends and takes.

/**
 * @typedef {object} Picture
 * @property {number} id
 * @property {string} name
 * @property {number | null} label A class's id, as the server has stored it.
 * @property {boolean} skipped
 * @property {number | null} guess
 * @property {number | null} confidence
 * @property {number | null} group Copies of one picture share it.
 */

/** @typedef {{id: number, name: string, labelled: number, guessed: number}} Class */
/** @typedef {{picture: number, label: number | null, skipped: boolean}} LabelChange */
/** @typedef {{classes: {id: number, name: string | null}[], labels: LabelChange[]}} Change */
/** @typedef {{undo: Change, state: State, made?: number}} Changed */
/** @typedef {{size: number, right: number, rest: number, low: number, high: number, stale: boolean}} CheckResult */

/**
 * @typedef {object} Progress
 * @property {"starting" | "describing" | "ready" | "failed"} phase
 * @property {number} done
 * @property {number} total
 * @property {number | null} seconds_left
 * @property {string | null} message
 */

/**
 * @typedef {object} Job
 * @property {"folders" | "model"} what
 * @property {"running" | "done" | "failed"} phase
 * @property {number} done
 * @property {number} total
 * @property {string | null} message
 */

/**
 * @typedef {object} State
 * @property {string} folder
 * @property {string} store
 * @property {number} revision It grows with each change, from any tab.
 * @property {number} n_pictures
 * @property {number} n_labelled
 * @property {number} n_skipped
 * @property {number} n_unreadable
 * @property {Class[]} classes
 * @property {Progress} progress
 * @property {string[]} notices
 * @property {string[]} folder_classes
 * @property {{size: number, left: number} | null} check
 * @property {CheckResult | null} last_check
 * @property {Job | null} export
 * @property {string} destination
 */

export {};
