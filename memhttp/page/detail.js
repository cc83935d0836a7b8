// The cards about the selected heap.

import { createBarCell, createElement, createGauge, createNumberCell, createRow, createTextCell, getById, setChildren, setText } from './dom.js';
import { formatBytes, formatCount, formatDuration, formatHeapName, formatPercent } from './format.js';
import { processId } from './server.js';

// Shows a heap's name and a message, with no statistics and no download links.
export function renderPlaceholder(heap, message) {
  getById('chart-card').hidden = !heap;
  getById('detail').hidden = true;
  setText('name', heap ? formatHeapName(heap) : '');
  setText('heap-note', message);
  setChildren('downloads', []);
}

export function renderDetail(heap) {
  getById('chart-card').hidden = getById('detail').hidden = false;
  setText('name', formatHeapName(heap));
  setText('heap-note', 'memory over time');
  renderDownloads(heap);
  renderCache(heap);
  renderCollector(heap);
  renderRegions(heap);
  renderClasses(heap);
  renderSites(heap);
}

function renderDownloads({ id, sites, snapshots }) {
  const query = new URLSearchParams({ heap: id, process: processId });
  const createLink = (path, label) => createElement('a', { 'data-key': path, href: `${path}?${query}`, download: '' }, label);
  setChildren('downloads', [
    sites.length && createLink('profile', 'Profile'),
    snapshots === 'on' && createLink('snapshot', 'Snapshot'),
    snapshots === 'off' && createElement('span', { class: 'note', title: 'Set memhttp.Options.Snapshots' }, 'Snapshots are off'),
  ].filter(Boolean));
}

function renderCache({ cache, blocks }) {
  getById('cache-card').hidden = !cache;
  if (!cache) return;
  const lookups = cache.hits + cache.misses;
  setChildren('cache', Object.entries({
    Entries: formatCount(blocks),
    Hits: formatCount(cache.hits),
    Misses: formatCount(cache.misses),
    'Hit ratio': lookups ? formatPercent(cache.hits, lookups) : '–',
    Evictions: formatCount(cache.evictions),
    Expirations: formatCount(cache.expirations),
  }).map(([label, value]) => createRow(label, createTextCell(label), createNumberCell(value))));
}

function renderCollector({ generations, pauses }) {
  getById('collector-card').hidden = !generations.length;
  const total = generations.reduce((sum, { bytes }) => sum + bytes, 0);
  setChildren('generations', generations.map(({ name, bytes, collections }, index) =>
    createRow(name, createElement('td', {}, name), createNumberCell(formatBytes(bytes)), createBarCell(bytes, total, `gen${index}`),
      createNumberCell(collections ? `collected ${formatCount(collections)}×` : ''))));

  setText('pause-note', pauses.count
    ? `${formatCount(pauses.count)}, ${formatDuration(pauses.total_seconds)} in total, longest ${formatDuration(pauses.max_seconds)}`
    : 'none yet');
  const maxCount = Math.max(...pauses.buckets.map(({ count }) => count));
  setChildren('pauses', pauses.buckets.map(({ up_to_seconds: bound, count }) =>
    createRow(bound, createNumberCell(`≤ ${formatDuration(bound)}`), createBarCell(count, maxCount, 'live'), createNumberCell(formatCount(count)))));
}

function renderRegions({ generations, regions, cells }) {
  getById('regions-card').hidden = !regions;
  setText('regions-note', `${formatCount(regions)}, filled by live data${cells.length < regions ? ', several to a square' : ''}`);
  setChildren('regions', generations.flatMap(({ name }, index) => {
    const gauges = cells.filter((cell) => cell.generation === index)
      .map(({ live, size }) => createGauge(live, size, `gen${index}`, `${formatBytes(live)} of ${formatBytes(size)}`));
    return gauges.length ? [createElement('div', { class: 'note' }, name), createElement('div', { class: 'cells' }, ...gauges)] : [];
  }));
}

function renderClasses({ classes }) {
  getById('classes-card').hidden = !classes.length;
  setChildren('classes', classes.map(({ size, blocks, capacity }) =>
    createRow(size, createNumberCell(formatBytes(size)), createBarCell(blocks, capacity, 'live'),
      createNumberCell(`${formatCount(blocks)} of ${formatCount(capacity)}`), createNumberCell(formatBytes(size * capacity)))));
}

const stripDirectories = (path) => path.replace(/[^[\]\s,]*\//g, '');
const stripClosureSuffix = (name) => name.replace(/(\.func\d+|-range\d+)+$/, '');

function createStack(stack) {
  return createElement('details', {}, ...(stack.length ? stack : [{}]).map((frame, index) => {
    const name = frame.function ?? 'unknown';
    const source = frame.file ? `${frame.file}:${frame.line}` : (frame.module ?? '');
    return createElement(index ? 'div' : 'summary', { title: `${name}\n${source}` },
      `${stripClosureSuffix(stripDirectories(name))} `, createElement('span', { class: 'note' }, stripDirectories(source)));
  }));
}

const samplingHints = { collected: 'set gc.Options.SampleRate to see them', allocator: 'wrap this heap in a memdebug.Debugger to see them' };

function renderSites({ kind, sites }) {
  getById('sites-card').hidden = kind === 'cache';
  setText('sites-note', sites.length ? 'by live bytes' : (samplingHints[kind] ?? 'none recorded'));
  getById('sites-table').hidden = !sites.length;
  setChildren('sites', sites.map((site) =>
    createRow(JSON.stringify([site.type, site.stack]),
      createElement('td', { class: 'stack' }, createStack(site.stack)),
      createTextCell(site.type ?? ''),
      Object.assign(createNumberCell(formatBytes(site.live_bytes), 'Live'), { title: `${formatCount(site.live_blocks)} blocks` }),
      createBarCell(site.live_bytes, sites[0].live_bytes, 'live'),
      createNumberCell(formatBytes(site.total_bytes), 'Allocated'))));
}
