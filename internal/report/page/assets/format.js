function formatSize(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const exponent = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${Number((bytes / 1024 ** exponent).toFixed(1))} ${units[exponent]}`;
}

function formatCalls(count) {
  return `${count.toLocaleString('en')} ${count === 1 ? 'call' : 'calls'}`;
}

function formatPercent(part, total) {
  return `${Number((100 * part / (total || 1)).toPrecision(3))}%`;
}

function formatDuration(microseconds) {
  const [divisor, unit] = microseconds < 1e6 ? [1e3, 'ms'] : [1e6, 's'];
  return `${Number((microseconds / divisor).toFixed(2))} ${unit}`;
}
