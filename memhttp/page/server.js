// Fetches from the server, detects its restarts, and reports when the page is stale.

import { setText, waitForPointerRelease } from './dom.js';
import { formatTime } from './format.js';

const pollInterval = 1000; // ms
const staleTimeout = 3000;
const requestTimeout = 30_000;

// Dispatches 'restart' when a response comes from a new process.
export const serverEvents = new EventTarget();

// Identifies the process that sent the latest response. Heap IDs are valid only in it.
export let processId;

export async function fetchJson(path, parameters = {}) {
  const response = await fetch(`${path}?${new URLSearchParams(parameters)}`, { signal: AbortSignal.timeout(requestTimeout) });
  const body = await response.text();
  await waitForPointerRelease();
  const sender = response.headers.get('Offheap-Process'); // null if a proxy responded
  const previous = processId;
  processId = sender ?? previous;
  if (previous && processId !== previous) serverEvents.dispatchEvent(new Event('restart'));
  if (!response.ok) {
    throw Object.assign(new Error(sender ? body.trim() : `HTTP status ${response.status}`), { isNotFound: Boolean(sender) && response.status === 404 });
  }
  return JSON.parse(body);
}

const pollers = [];
let pauseTime = null;

// Returns whether polling is now paused.
export function togglePause() {
  pauseTime = pauseTime ? null : Date.now();
  renderStatus();
  return pauseTime !== null;
}

function renderStatus() {
  const failing = pollers.find((poller) => poller.error);
  for (const { name, error } of pollers) document.body.classList.toggle(`stale-${name}`, Boolean(error));
  if (pauseTime) setText('status', `Paused at ${formatTime(pauseTime)}.`);
  else if (failing) setText('status', `Not updated since ${formatTime(failing.updateTime)}: ${failing.error}. Retrying.`);
  else setText('status', '');
}

// Calls update once a second. While it fails or is slow, the body has the class
// stale-NAME. Returns a function that calls it immediately.
export function startPolling(name, update) {
  const poller = { name, error: '', updateTime: Date.now() };
  pollers.push(poller);

  function setError(error) {
    poller.error = error;
    renderStatus();
  }
  async function runUpdate() {
    const timer = setTimeout(setError, staleTimeout, 'the server is not responding');
    try {
      await update();
      poller.updateTime = Date.now();
      setError('');
    } catch (error) {
      setError(error.name === 'TimeoutError' ? 'the server is not responding' : error.message);
    } finally {
      clearTimeout(timer);
    }
  }
  async function poll() {
    if (!pauseTime) await runUpdate();
    setTimeout(poll, pollInterval);
  }
  poll();
  return runUpdate;
}
