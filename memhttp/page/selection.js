// The selected heap is stored in the URL's fragment. Its name and kind are stored
// too, for display after it has closed and to find it again after a restart.

import { processId } from './server.js';

export const getHeapFragment = ({ id, name, kind }) => `#${new URLSearchParams({ heap: id, name, kind, process: processId })}`;

// Returns null if no heap is selected.
export function getSelection() {
  const { heap, name = '', kind = '', process } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  return /^\d{1,15}$/.test(heap) && process ? { id: Number(heap), name, kind, process } : null;
}

// Returns undefined if no heap of the server's current process is selected.
export function getSelectedId() {
  const selection = getSelection();
  return selection && selection.process === processId ? selection.id : undefined;
}
