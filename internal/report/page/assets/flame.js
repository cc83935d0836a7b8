const MIN_FRAME_PIXELS = 2;
const MATCH_COLOR = '#e879f9';
const MATCH_CALLER_COLOR = '#f3d7f8';
const UNMATCHED_COLOR = '#d5d8de';

// A CallTree has its nodes in preorder, in typed arrays, since there can be millions. Node 0 is the root.
class CallTree {
  #valuesByMetric;
  #leaves; // the node at which each path ends

  constructor({ functions, sharedLengths, suffixes, values }) {
    const nodeCount = suffixes.reduce((count, suffix) => count + suffix.length, 1);
    this.functions = [...functions, { name: 'all', location: 'every stack' }];
    this.functionIndexes = new Int32Array(nodeCount).fill(functions.length, 0, 1);
    this.parents = new Int32Array(nodeCount);
    this.#valuesByMetric = values;

    const path = [0];
    let nextNode = 1;
    this.#leaves = suffixes.map((suffix, index) => {
      path.length = sharedLengths[index] + 1;
      for (const functionIndex of suffix) {
        this.functionIndexes[nextNode] = functionIndex;
        this.parents[nextNode] = path.at(-1);
        path.push(nextNode++);
      }
      return path.at(-1);
    });
    this.subtreeSizes = this.#sumSubtrees(new Int32Array(nodeCount).fill(1));
  }

  #sumSubtrees(values) {
    for (let node = values.length - 1; node > 0; node--) {
      values[this.parents[node]] += values[node];
    }
    return values;
  }

  // sumMetric returns the value of each node, with its callees.
  sumMetric(metric) {
    const values = new Float64Array(this.parents.length);
    this.#leaves.forEach((node, path) => { values[node] += this.#valuesByMetric[metric][path]; });
    return this.#sumSubtrees(values);
  }

  // sumMatches returns the part of each node's total whose stacks have a matching function at or below the node.
  sumMatches(totals, isMatchByFunction) {
    const matched = new Float64Array(totals.length);
    for (let node = totals.length - 1; node > 0; node--) {
      if (isMatchByFunction[this.functionIndexes[node]]) {
        matched[node] = totals[node];
      }
      matched[this.parents[node]] += matched[node];
    }
    return matched;
  }

  *iterateChildren(parent) {
    for (let node = parent + 1; node < parent + this.subtreeSizes[parent]; node += this.subtreeSizes[node]) {
      yield node;
    }
  }

  getFunction(node) {
    return this.functions[this.functionIndexes[node]];
  }
}

// A FlameGraph gives the library only the nodes that are wide enough to see at the current zoom.
class FlameGraph {
  #tree;
  #container = d3.select('#flame');
  #zoomedNode = 0;
  #totals;
  #formatValue;
  #search = null; // or {isMatchByFunction, matchedTotals}

  constructor(tree) {
    this.#tree = new CallTree(tree);
    d3.select('#metric').on('change', () => this.#update());
    d3.select('#search').on('input', () => this.#update());
    d3.select('#reset-zoom').on('click', () => this.#zoomTo(0));
    this.#update();
  }

  #update() {
    const choices = [...document.querySelectorAll('#metric input')];
    const metric = choices.findIndex((choice) => choice.checked);
    this.#totals = this.#tree.sumMetric(metric);
    this.#formatValue = choices[metric].value === 'calls' ? formatCalls : formatSize;

    const text = document.querySelector('#search').value.toLowerCase();
    this.#search = null;
    if (text) {
      const isMatchByFunction = this.#tree.functions.map(({ name }) => name.toLowerCase().includes(text));
      this.#search = { isMatchByFunction, matchedTotals: this.#tree.sumMatches(this.#totals, isMatchByFunction) };
    }
    d3.select('#matches').text(this.#search ? `Matches: ${this.#describeValue(this.#search.matchedTotals[0])}` : '');
    this.#zoomTo(this.#totals[this.#zoomedNode] > 0 ? this.#zoomedNode : 0);
  }

  #zoomTo(node) {
    this.#zoomedNode = node;
    d3.select('#reset-zoom').property('disabled', node === 0);
    this.draw();
  }

  draw() {
    const isEmpty = this.#totals[0] <= 0;
    const showDetails = (text) => d3.select('#frame-details').text(text ?? (isEmpty ? 'No stack has a value for this metric.' : 'Click a frame to zoom.'));
    showDetails();
    this.#container.selectChildren().remove();
    if (isEmpty) {
      return;
    }
    const width = this.#container.node().clientWidth;
    const chart = d3.flamegraph().width(width).inverted(true).transitionDuration(0)
      .sort((a, b) => b.data.value - a.data.value)
      .setLabelHandler(({ data }) => this.#describeNode(data.node))
      .setDetailsHandler(showDetails)
      .setColorMapper(({ data }) => this.#chooseColor(data.node))
      .onClick(({ data }) => this.#zoomTo(data.node));
    this.#container.datum(this.#buildVisibleTree(width)).call(chart);
    // The library animates the width of a new frame even with a duration of 0, which would flicker while the user types.
    this.#container.selectAll('rect').interrupt().attr('width', (frame) => (frame.x1 - frame.x0) * width);
  }

  #buildVisibleTree(width) {
    const zoomedTotal = this.#totals[this.#zoomedNode];
    const isVisible = (node) => this.#totals[node] >= zoomedTotal * MIN_FRAME_PIXELS / width;
    const buildFrame = (node, value, children) => ({ node, name: this.#tree.getFunction(node).name, value, children });
    const buildSubtree = (node) => buildFrame(node, this.#totals[node], this.#tree.iterateChildren(node).filter(isVisible).map(buildSubtree).toArray());
    let frame = buildSubtree(this.#zoomedNode);
    while (frame.node !== 0) {
      frame = { ...buildFrame(this.#tree.parents[frame.node], zoomedTotal, [frame]), fade: true };
    }
    return frame;
  }

  #describeValue(value) {
    return `${this.#formatValue(value)}, ${formatPercent(value, this.#totals[0])}`;
  }

  #describeNode(node) {
    const { name, location } = this.#tree.getFunction(node);
    return `${this.#describeValue(this.#totals[node])} · ${name} (${location})`;
  }

  // A search colors the callers of a match too, since the match itself may be too narrow to see.
  #chooseColor(node) {
    const functionIndex = this.#tree.functionIndexes[node];
    if (!this.#search) {
      return `hsl(${12 + functionIndex * 17 % 40} 90% ${66 + functionIndex * 7 % 12}%)`;
    }
    if (this.#search.isMatchByFunction[functionIndex]) {
      return MATCH_COLOR;
    }
    return this.#search.matchedTotals[node] > 0 ? MATCH_CALLER_COLOR : UNMATCHED_COLOR;
  }
}
