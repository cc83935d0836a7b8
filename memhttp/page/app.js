// Connects the server's responses and the user's input to the parts of the page.

import { clearHistories, pruneHistories, recordHeap, renderChart } from './chart.js';
import { renderDetail, renderPlaceholder } from './detail.js';
import { createElement, getById, setText } from './dom.js';
import { formatTime } from './format.js';
import { addListListeners, getListQuery, renderHeaps, setHeapList } from './list.js';
import { getHeapFragment, getSelectedId, getSelection } from './selection.js';
import { fetchJson, processId, serverEvents, startPolling, togglePause } from './server.js';
import { clearWhere, updateWhere } from './where.js';

async function updateList() {
  const query = getListQuery();
  const list = await fetchJson('heaps', query);
  if (JSON.stringify(query) !== JSON.stringify(getListQuery())) return;
  getById('go-snapshot').hidden = !list.snapshots;
  list.heaps.forEach(recordHeap);
  if (!query.match) pruneHistories();
  setHeapList(list);
  if (!getSelection() && list.heaps.length) location.replace(getHeapFragment(list.heaps[0]));
}

// Returns whether the selected heap is open.
async function updateDetail() {
  const fragment = location.hash;
  const selection = getSelection();
  if (!selection) return false;
  if (processId && selection.process !== processId) {
    await reselectByName(selection);
    return false;
  }
  let heap = null;
  try {
    heap = await fetchJson('heap', { heap: selection.id, process: selection.process });
  } catch (error) {
    if (!error.isNotFound) throw error;
  }
  if (fragment !== location.hash) return false;
  if (selection.process !== processId) return updateDetail();
  if (heap) {
    recordHeap(heap);
    renderDetail(heap);
  } else {
    renderPlaceholder(selection, 'This heap has been closed.');
  }
  renderChart(selection.id);
  return heap !== null;
}

// Replaces a selection from an earlier process with the largest heap of its name and kind.
async function reselectByName(selection) {
  const fragment = location.hash;
  const { heaps } = await fetchJson('heaps', { name: selection.name, kind: selection.kind, internal: 1 });
  if (fragment !== location.hash) return;
  if (heaps.length) location.replace(getHeapFragment(heaps[0]));
  else renderPlaceholder(selection, 'The server has restarted, and has no open heap with this name.');
}

function resetDetail() {
  renderPlaceholder(getSelection(), 'loading');
  renderChart(getSelectedId());
}

resetDetail();
const updateListNow = startPolling('list', updateList);
const updateDetailNow = startPolling('detail', updateDetail); // separate, since it may wait for a heap's writer
updateWhere();

serverEvents.addEventListener('restart', () => {
  setText('restart-text', `The server restarted at about ${formatTime(Date.now())}. The charts were reset.`);
  getById('restart').hidden = false;
  clearHistories();
  setHeapList({ open: 0, matched: 0, resident: 0, heaps: [] });
  resetDetail();
  clearWhere();
  updateListNow();
  updateWhere();
});

addEventListener('hashchange', () => {
  renderHeaps();
  resetDetail();
  updateDetailNow();
});

// The heap may have closed since the last update, so a download checks that first.
getById('downloads').addEventListener('click', async (event) => {
  const href = event.target.closest('a')?.href;
  if (!href) return;
  event.preventDefault();
  if (await updateDetail().catch(updateDetailNow)) createElement('a', { href, download: '' }).click();
});

addListListeners(updateListNow);
getById('refresh').addEventListener('click', updateWhere);
getById('dismiss').addEventListener('click', () => (getById('restart').hidden = true));
getById('pause').addEventListener('click', () => setText('pause', togglePause() ? 'Resume' : 'Pause'));
