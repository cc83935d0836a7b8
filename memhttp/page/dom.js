// Creates and updates elements. Every name reaches the page as a text node or an
// attribute value, never as markup.

export const getById = (id) => document.getElementById(id);

// Omits the attributes whose value is undefined.
export function createElement(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const createRow = (key, ...cells) => createElement('tr', { 'data-key': key }, ...cells);
export const createTextCell = (text) => createElement('td', { class: 'text' }, createElement('div', { title: text }, text));

// The label is shown in narrow layouts, which have no column headers.
export const createNumberCell = (text, label) => createElement('td', { class: 'number', 'data-label': label }, text);

export function createGauge(part, whole, color, title) {
  const gauge = createElement('div', { class: 'gauge', title });
  gauge.style.setProperty('--fraction', `${Math.min(100, (100 * part) / whole || 0)}%`);
  gauge.style.setProperty('--color', `var(--${color})`);
  return gauge;
}

export const createBarCell = (part, whole, color) => createElement('td', { class: 'bar' }, whole ? createGauge(part, whole, color) : '');

// Makes parent's children equal to children. It updates the existing nodes in place,
// matched by data-key or else by index, so that focus and text selection are kept.
export function updateChildren(parent, children) {
  const getKey = (node, index) => `${node.nodeName} ${node.dataset?.key ?? index}`;
  const existing = new Map([...parent.childNodes].map((node, index) => [getKey(node, index), node]));
  const nodes = children.map((child, index) => {
    const key = getKey(child, index);
    const node = existing.get(key);
    existing.delete(key);
    return node ? updateNode(node, child) : child;
  });
  const retained = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!retained.has(node)) node.remove();

  // Moving an element blurs it, so the focused one stays and the others move around it.
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function updateNode(node, template) {
  if (node.isEqualNode(template)) return node;
  if (node instanceof Text) return Object.assign(node, { data: template.data });
  for (const name of new Set([...node.getAttributeNames(), ...template.getAttributeNames()])) {
    const value = template.getAttribute(name);
    if (name === 'open' || value === node.getAttribute(name)) continue; // the user sets open
    if (name === 'style') node.style.cssText = value; // the content security policy blocks setAttribute
    else if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  updateChildren(node, [...template.childNodes]);
  return node;
}

export const setChildren = (id, children) => updateChildren(getById(id), children);
export const setText = (id, text) => setChildren(id, text ? [new Text(text)] : []);

const maxPressDuration = 2000; // ms; a pointerup can be lost, as to a context menu
let pointerReleased = Promise.resolve();

addEventListener('pointerdown', () => {
  const { promise, resolve } = Promise.withResolvers();
  pointerReleased = promise;
  setTimeout(resolve, maxPressDuration);
  addEventListener('pointerup', () => setTimeout(resolve), { once: true }); // after the click event
});

// An update waits for this, so that the target of a click does not move during it.
export const waitForPointerRelease = () => pointerReleased;
