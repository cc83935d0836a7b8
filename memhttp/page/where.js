// The card "Where is my memory?". The kernel walks the page tables to answer, so it is not polled.

import { createBarCell, createNumberCell, createRow, createTextCell, setChildren, setText } from './dom.js';
import { formatAge, formatBytes, formatCount } from './format.js';
import { fetchJson } from './server.js';

const maxParts = 50;
let measurement = null; // { resident, time }
let requestStatus = '';

function renderSummary() {
  const summary = measurement && `${formatBytes(measurement.resident)} resident, measured ${formatAge(Date.now() - measurement.time)}`;
  setText('resident', [summary, requestStatus].filter(Boolean).join('; '));
}

export async function updateWhere() {
  requestStatus = 'measuring';
  renderSummary();
  try {
    const { resident, parts } = await fetchJson('where');
    measurement = { resident, time: Date.now() };
    requestStatus = '';
    const largest = parts.filter((part) => part.bytes).sort((a, b) => b.bytes - a.bytes);
    const others = largest.splice(maxParts);
    if (others.length) largest.push({ kind: `${formatCount(others.length)} smaller parts`, bytes: others.reduce((sum, part) => sum + part.bytes, 0) });
    setChildren('where', largest.map(({ kind, name, bytes }, index) =>
      createRow(index, createTextCell(name ? `${kind}: ${name}` : kind),
        createBarCell(bytes, resident, kind === 'offheap' ? 'live' : 'resident'), createNumberCell(formatBytes(bytes)))));
  } catch (error) {
    requestStatus = `cannot measure: ${error.message}`;
  }
  renderSummary();
}

export function clearWhere() {
  measurement = null;
  setChildren('where', []);
}

setInterval(renderSummary, 1000);
