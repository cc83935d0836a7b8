// The table of heaps: its filter, sort order, nesting and keyboard navigation.

import { createElement, createGauge, createNumberCell, getById, setChildren, setText } from './dom.js';
import { formatBytes, formatCount, formatHeapName, formatPercent } from './format.js';
import { getHeapFragment, getSelectedId } from './selection.js';

const nearLimitFraction = 0.9;
const headers = [...document.querySelectorAll('th[data-sort]')];
let sort = { key: 'live', descending: true };
let listedHeaps = [];

export const getListQuery = () => ({
  match: getById('match').value,
  sort: `${sort.descending ? '-' : ''}${sort.key}`,
  internal: Number(getById('internal').checked),
});

export function setHeapList({ open, matched, resident, heaps }) {
  listedHeaps = heaps;
  const counts = [`${formatCount(open)} open`];
  if (getById('match').value) counts.push(`${formatCount(matched)} matching`);
  if (heaps.length < matched) counts.push(`the first ${heaps.length} shown`);
  setText('heap-count', `${counts.join(', ')}; ${formatBytes(resident)} resident in total`);
  renderHeaps();
}

// Returns the heaps in depth-first order. A tree is at the position of its first heap.
function orderAsTrees(heaps) {
  const byId = new Map(heaps.map((heap) => [heap.id, heap]));
  const children = Map.groupBy(heaps, (heap) => heap.parent);
  const findRoot = (heap) => (byId.has(heap.parent) ? findRoot(byId.get(heap.parent)) : heap);
  const flatten = (heap, depth) => [{ heap, depth }, ...(children.get(heap.id) ?? []).flatMap((child) => flatten(child, depth + 1))];
  return [...new Set(heaps.map(findRoot))].flatMap((root) => flatten(root, 0));
}

function createNameCell(heap, depth, isTabStop) {
  const name = formatHeapName(heap);
  const link = createElement('a', { href: getHeapFragment(heap), tabindex: isTabStop ? 0 : -1 }, name);
  const notes = [heap.internal && 'internal', heap.parent && `in ${formatHeapName({ id: heap.parent, name: heap.parent_name })}`].filter(Boolean);
  const content = createElement('div', { title: name }, link, ' ', createElement('span', { class: 'note' }, notes.join(', ')));
  content.style.setProperty('--depth', depth);
  return createElement('td', { class: depth ? 'text name nested' : 'text name' }, content);
}

function createUsageCell({ live, limit }) {
  const color = live > nearLimitFraction * limit ? 'limit' : 'live';
  const content = limit ? createElement('div', {}, createGauge(live, limit, color), createElement('span', {}, formatPercent(live, limit))) : '';
  return createElement('td', { class: 'usage', 'data-label': limit ? 'Of its limit' : undefined }, content);
}

// The table is one tab stop, within which the arrow keys move.
export function renderHeaps() {
  const focusedRow = document.activeElement.closest('#heaps tr');
  const selectedId = getSelectedId();
  const rows = orderAsTrees(listedHeaps);
  const tabStopId = [Number(focusedRow?.dataset.key), selectedId, rows[0]?.heap.id].find((id) => listedHeaps.some((heap) => heap.id === id));
  setChildren('heaps', rows.map(({ heap, depth }) =>
    createElement('tr', { 'data-key': heap.id, 'aria-current': heap.id === selectedId ? 'true' : undefined },
      createNameCell(heap, depth, heap.id === tabStopId),
      createElement('td', { 'data-label': 'Kind' }, heap.kind),
      createNumberCell(formatBytes(heap.live), 'Live'),
      createUsageCell(heap),
      createNumberCell(heap.limit ? formatBytes(heap.limit) : 'none', 'Limit'),
      createNumberCell(heap.resident || !heap.live ? formatBytes(heap.resident) : '–', 'Resident'),
      createNumberCell(heap.blocks || !heap.live ? formatCount(heap.blocks) : '–', 'Blocks'))));
  if (focusedRow && !focusedRow.isConnected) document.querySelector('#heaps [tabindex="0"]')?.focus({ preventScroll: true });
}

// Calls onQueryChange whenever the result of getListQuery changes.
export function addListListeners(onQueryChange) {
  getById('match').addEventListener('input', onQueryChange);
  getById('internal').addEventListener('change', onQueryChange);
  for (const header of headers) {
    header.addEventListener('click', () => {
      const key = header.dataset.sort;
      sort = { key, descending: key === sort.key ? !sort.descending : !['name', 'kind'].includes(key) };
      for (const other of headers) other.ariaSort = null;
      header.ariaSort = sort.descending ? 'descending' : 'ascending';
      onQueryChange();
    });
  }

  const table = getById('heaps');
  table.addEventListener('click', ({ target }) => {
    if (!target.closest('a')) target.closest('tr')?.querySelector('a').click();
  });
  table.addEventListener('keydown', (event) => {
    const row = event.target.closest('tr');
    const next = { ArrowUp: row.previousSibling, ArrowDown: row.nextSibling, Home: table.firstChild, End: table.lastChild }[event.key];
    if (!next) return;
    event.preventDefault();
    next.querySelector('a').focus();
    renderHeaps();
  });
}
