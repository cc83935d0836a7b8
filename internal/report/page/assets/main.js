async function decodeData() {
  const compressed = new Blob([Uint8Array.fromBase64(document.querySelector('#data').textContent)]);
  return new Response(compressed.stream().pipeThrough(new DecompressionStream('gzip'))).json();
}

try {
  const { timeline, tree } = await decodeData();
  const charts = [new TimelineChart(timeline), new FlameGraph(tree)];
  let drawnWidth;
  new ResizeObserver(([{ contentRect: { width } }]) => {
    if (width !== drawnWidth) {
      drawnWidth = width;
      charts.forEach((chart) => chart.draw());
    }
  }).observe(document.querySelector('header'));
} catch (error) {
  document.querySelector('#error').textContent = `The charts could not be drawn: ${error}`;
  throw error;
}
