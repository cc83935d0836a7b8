const SERIES_COLORS = ['#4269d0', '#efb118', '#ff725c', '#6cc5b0', '#3ca951', '#ff8ab7', '#a463f2', '#97bbf5', '#9c6b4e', '#c9c23c'];
const OTHER_SITES_COLOR = '#9498a0';
const CHART_MARGIN = { top: 10, right: 24, bottom: 22, left: 62 };

// listTicks returns a few round values from 0 to max. Each is a round multiple of unit.
function listTicks(max, unit, maxCount) {
  const minStep = max / unit / maxCount;
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude * unit).find((candidate) => candidate >= minStep * unit);
  return Array.from({ length: Math.floor(max / step) + 1 }, (_, index) => index * step);
}

// A TimelineChart stacks the live bytes of the top sites, and shows their values at a cursor.
class TimelineChart {
  #chart = d3.select('#chart');
  #times;
  #totals;
  #layers;
  #peakIndex;
  #scaleTime;

  constructor({ microseconds, bytes, series }) {
    this.#times = microseconds;
    this.#totals = bytes;
    this.#peakIndex = bytes.indexOf(Math.max(...bytes));
    this.#layers = series.map((site, index) => ({ ...site, color: SERIES_COLORS[index] }));
    const otherBytes = bytes.map((total, point) => series.reduce((rest, site) => rest - site.bytes[point], total));
    if (otherBytes.some((value) => value > 0)) {
      this.#layers.push({ label: 'Other sites', bytes: otherBytes, color: OTHER_SITES_COLOR });
    }

    const rows = d3.select('#legend tbody').selectAll('tr').data(this.#layers).join('tr').attr('title', (layer) => layer.stack);
    rows.append('td').style('color', (layer) => layer.color).text('■');
    rows.append('td').attr('class', 'value');
    rows.append('td').text((layer) => layer.label);
    rows.on('pointerenter', (_, layer) => this.#selectLayer(layer)).on('pointerleave', () => this.#selectLayer(null));
    this.#chart.on('pointermove pointerdown', (event) => this.#moveCursor(this.#findNearestPoint(event.offsetX)));
    this.#chart.on('pointerleave', () => this.#moveCursor(this.#peakIndex));
  }

  draw() {
    const { width, height } = this.#chart.node().getBoundingClientRect();
    const { top, right, bottom, left } = CHART_MARGIN;
    const duration = Math.max(this.#times.at(-1), 1);
    const maxBytes = Math.max(this.#totals[this.#peakIndex], 10);
    const scaleBytes = (bytes) => height - bottom - bytes / maxBytes * (height - top - bottom);
    this.#scaleTime = (time) => left + time / duration * (width - left - right);

    this.#chart.selectChildren().remove();
    for (const bytes of listTicks(maxBytes, 1024 ** Math.floor(Math.log2(maxBytes / 4) / 10), 6)) {
      const y = scaleBytes(bytes);
      this.#chart.append('line').attr('class', 'grid').attr('x1', left).attr('x2', width - right).attr('y1', y).attr('y2', y);
      this.#chart.append('text').attr('x', left - 6).attr('y', y + 4).attr('text-anchor', 'end').text(formatSize(bytes));
    }
    for (const time of listTicks(duration, 1, width / 90)) {
      this.#chart.append('text').attr('x', this.#scaleTime(time)).attr('y', height - 6).attr('text-anchor', 'middle').text(formatDuration(time));
    }

    const formatPoints = (values) => values.map((bytes, point) => `${this.#scaleTime(this.#times[point])},${scaleBytes(bytes)}`);
    let lowerEdge = this.#totals.map(() => 0);
    for (const layer of this.#layers) {
      const upperEdge = lowerEdge.map((bytes, point) => bytes + layer.bytes[point]);
      const outline = [...formatPoints(upperEdge), ...formatPoints(lowerEdge).reverse()];
      this.#chart.append('path').datum(layer).attr('fill', layer.color).attr('d', `M${outline.join('L')}Z`)
        .append('title').text(layer.stack ?? layer.label);
      lowerEdge = upperEdge;
    }
    this.#chart.append('line').attr('class', 'cursor').attr('y1', top).attr('y2', height - bottom).attr('pointer-events', 'none');
    this.#moveCursor(this.#peakIndex);
  }

  #findNearestPoint(x) {
    const distances = this.#times.map((time) => Math.abs(this.#scaleTime(time) - x));
    return distances.indexOf(Math.min(...distances));
  }

  #moveCursor(point) {
    const x = this.#scaleTime(this.#times[point]);
    this.#chart.select('.cursor').attr('x1', x).attr('x2', x);
    d3.select('#legend').selectAll('.value').text((layer) => formatSize(layer.bytes[point]));
    const suffix = point === this.#peakIndex ? ', the highest' : '';
    d3.select('#cursor-time').text(`${formatSize(this.#totals[point])} at ${formatDuration(this.#times[point])}${suffix}`);
  }

  #selectLayer(selected) {
    this.#chart.classed('has-selection', selected !== null).selectAll('path').classed('selected', (layer) => layer === selected);
  }
}
