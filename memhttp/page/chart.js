// Memory over time. The history is kept here, so the server stores none.

import { getById } from './dom.js';
import { formatAxisBytes, formatBytes, formatTime } from './format.js';

const maxPoints = 3600;
const maxGap = 5; // seconds between points, above which the line is broken
const retention = 60; // seconds for which an unlisted heap that was never shown keeps its history
const histories = new Map(); // by heap ID
const createHistory = () => ({ times: [], live: [], limit: [], resident: [], wasShown: false });

function appendPoint(history, point) {
  for (const [series, value] of Object.entries(point)) if (history[series].push(value) > maxPoints) history[series].shift();
}

export function recordHeap({ id, live, limit, resident }) {
  const history = histories.get(id) ?? createHistory();
  histories.set(id, history);
  const now = Date.now() / 1000;
  const elapsed = now - (history.times.at(-1) ?? NaN);
  if (elapsed < 0.5) return; // the list and the detail both record the selected heap
  if (elapsed > maxGap) appendPoint(history, { times: now - elapsed / 2, live: null, limit: null, resident: null });
  appendPoint(history, { times: now, live, limit: limit || null, resident });
}

export function pruneHistories() {
  const cutoff = Date.now() / 1000 - retention;
  for (const [id, { times, wasShown }] of histories) if (!wasShown && times.at(-1) < cutoff) histories.delete(id);
}

export const clearHistories = () => histories.clear();

// Fits the y axis to the first series, so that a small change in a large heap is
// visible. It includes the limit only if that takes at most half of the height.
function computeRange({ data: [, values, limits] }) {
  const known = values.filter((value) => value !== null);
  if (!known.length) return [0, 1024];
  const min = Math.min(...known);
  const dataMax = Math.max(...known);
  const limit = limits?.at(-1) ?? Infinity;
  const max = limit - dataMax <= dataMax - min ? Math.max(dataMax, limit) : dataMax;
  const padding = max > min ? Math.max((max - min) / 12, 2) : max / 8 || 1024;
  return [Math.max(min - padding, 0), max + padding];
}

const getColor = (name) => () => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const formatSeconds = (time) => formatTime(time * 1000);
const axisStyle = { stroke: getColor('note'), grid: { stroke: getColor('line'), width: 1 }, ticks: { show: false } };

function createPlot(id, height, seriesList) {
  const container = getById(id);
  const plot = new uPlot(
    {
      width: container.clientWidth,
      height,
      cursor: { drag: { x: false }, y: false, sync: { key: 'memory' } },
      legend: { markers: { stroke: (_, index) => `var(--${seriesList[index - 1]?.label.toLowerCase()})` } },
      scales: {
        x: { range: (_, first, last) => [first, Math.max(last, first + 10)] },
        y: { range: computeRange },
      },
      axes: [
        { ...axisStyle, size: 28, space: 90, values: (_, times) => times.map(formatSeconds) },
        {
          ...axisStyle,
          space: 16,
          size: (_, labels) => Math.max(80, ...(labels ?? []).map((label) => 7.5 * label.length + 8)),
          incrs: Array.from({ length: 63 }, (_, exponent) => 2 ** exponent),
          values: (_plot, ticks, _axis, _space, step) => ticks.map((tick) => formatAxisBytes(tick, step)),
        },
      ],
      series: [
        { value: (_, time) => (time === null ? '–' : formatSeconds(time)) },
        ...seriesList.map((series) => ({
          stroke: getColor(series.label.toLowerCase()),
          value: (_, bytes) => (bytes === null ? '–' : formatBytes(bytes)),
          width: 2,
          points: { show: false },
          ...series,
        })),
      ],
    },
    [[], ...seriesList.map(() => [])],
    container,
  );
  const resizePlot = () => plot.setSize({ width: container.clientWidth, height });
  new ResizeObserver(() => requestAnimationFrame(resizePlot)).observe(container); // resizing inside the observer would trigger it again
  matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());
  return plot;
}

export const livePlot = createPlot('live-chart', 170, [{ label: 'Live' }, { label: 'Limit', dash: [6, 4] }]);
const residentPlot = createPlot('resident-chart', 120, [{ label: 'Resident' }]);

function setPlotData(plot, data) {
  plot.setData(data);
  if (plot.cursor.left < 0) plot.setLegend({ idx: data[0].length ? data[0].length - 1 : null });
}

export function renderChart(id) {
  const history = histories.get(id) ?? createHistory();
  history.wasShown = true;
  const { times, live, limit, resident } = history;
  getById('live-chart').hidden = !times.length;
  getById('resident-chart').hidden = !resident.some(Boolean);
  setPlotData(livePlot, [times, live, limit]);
  setPlotData(residentPlot, [times, resident]);
}
