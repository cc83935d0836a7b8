// Formats numbers, times and names as text.

const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const getUnitIndex = (bytes) => Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10);
const roundForDisplay = (value) => Number(value.toPrecision(value < 1000 ? 3 : 4));

export const formatCount = (count) => count.toLocaleString('en-US');

export function formatBytes(bytes) {
  const index = getUnitIndex(bytes);
  return `${roundForDisplay(bytes / 1024 ** index)} ${units[index]}`;
}

// Formats bytes with enough digits to distinguish values that are step bytes apart.
export function formatAxisBytes(bytes, step) {
  const index = getUnitIndex(bytes);
  const digits = Math.max(0, Math.ceil(Math.log10(1024 ** index / step)) + 1);
  return `${Number((bytes / 1024 ** index).toFixed(digits))} ${units[index]}`;
}

export function formatDuration(seconds) {
  if (seconds < 1e-3) return `${roundForDisplay(seconds * 1e6)} µs`;
  return seconds < 1 ? `${roundForDisplay(seconds * 1e3)} ms` : `${roundForDisplay(seconds)} s`;
}

// Rounds down, so that 100% means that the whole is reached.
export function formatPercent(part, whole) {
  const tenths = Math.floor((1000 * part) / whole);
  return part > 0 && tenths === 0 ? '<0.1%' : `${(tenths / 10).toFixed(1)}%`;
}

export const formatTime = (milliseconds) => new Date(milliseconds).toLocaleTimeString('en-GB');

export function formatAge(milliseconds) {
  const seconds = Math.floor(milliseconds / 1000);
  if (seconds < 60) return `${seconds} s ago`;
  return seconds < 3600 ? `${Math.floor(seconds / 60)} min ago` : `${Math.floor(seconds / 3600)} h ago`;
}

export const formatHeapName = (heap) => heap.name || `heap ${heap.id}`;
