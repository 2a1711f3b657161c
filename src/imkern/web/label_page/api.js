// Talking to the server. Every address is relative, so that the token in the page's own address goes along.

import { changed, store, toast } from "./store.js";

const PATIENCE_MILLISECONDS = 60_000; // twice as long as the server waits for a locked labels file
const NO_ANSWER = 0;
const BAD_REQUEST = 400;
const WRONG_TOKEN = 401; // another run of imkern has the port now
const CANNOT_KEEP = 507;

class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} cause
   */
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

/**
 * The body of the answer, or else an error in words.
 * @param {string} route
 * @param {RequestInit} [options]
 */
export async function ask(route, options) {
  /** @returns {never} */
  function noAnswer() {
    throw new Refusal(NO_ANSWER, "imkern does not answer");
  }
  const response = await fetch(route, options).catch(noAnswer);
  if (response.ok) return response.blob().catch(noAnswer);
  const refusal = await response.json().catch(() => ({}));
  throw new Refusal(response.status, refusal.error ?? `the server answered with status ${response.status}`);
}

/**
 * @param {"GET" | "POST" | "DELETE"} method
 * @param {string} route Under api/.
 * @param {object} [body]
 */
export async function call(method, route, body) {
  const answer = await ask(`api/${route}`, {
    method,
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
    priority: "high", // before the thumbnails that wait for a connection
    signal: AbortSignal.timeout(PATIENCE_MILLISECONDS),
  });
  return JSON.parse(await answer.text());
}

/**
 * As a sentence.
 * @param {unknown} error
 */
export function causeOf(error) {
  const cause = error instanceof Error ? error.message : String(error);
  return `${cause.replace(/^(?!imkern)[a-z]/, (first) => first.toUpperCase())}.`;
}

/**
 * Whether asking again would be of no use.
 * @param {unknown} error
 */
export function isImpossible(error) {
  return error instanceof Refusal && error.status === BAD_REQUEST;
}

/** @param {unknown} error */
export function report(error) {
  if (!(error instanceof Refusal)) reportError(error);
  const status = error instanceof Refusal ? error.status : null;
  if (status === NO_ANSWER || status === WRONG_TOKEN) store.fault = { kind: "gone", cause: causeOf(error) };
  else if (status === CANNOT_KEEP) store.fault = { kind: "disk", cause: causeOf(error) };
  else toast(causeOf(error));
  changed();
}

let lastTurn = Promise.resolve(true);

/**
 * Run a job after all earlier ones, so that labels arrive in order and no old answer covers a newer one.
 * @param {() => Promise<unknown>} job
 * @returns {Promise<boolean>} Whether it succeeded. A failure has been shown.
 */
export function inTurn(job) {
  lastTurn = lastTurn.then(async () => {
    try {
      await job();
      return true;
    } catch (error) {
      report(error);
      return false;
    } finally {
      changed();
    }
  });
  return lastTurn;
}

/**
 * For the routes that answer with the state.
 * @param {"POST" | "DELETE"} method
 * @param {string} route
 * @param {object} [body]
 */
export function order(method, route, body) {
  return inTurn(async () => {
    store.state = await call(method, route, body);
  });
}
