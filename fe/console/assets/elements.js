// Makes elements and formats numbers. A string given as a child becomes a text node, never markup.

export function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter(child => child !== false));
  return node;
}

export const html = (tag, classes, ...children) => fill(document.createElement(tag), {class: classes}, children);
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const titled = (node, title) => Object.assign(node, {title});

export const count = new Intl.NumberFormat("en", {notation: "compact", maximumFractionDigits: 1}).format;
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["B", "KB", "MB", "GB", "TB", "PB"][power]}`;
}

export function duration(millis) {
  const seconds = Math.floor(millis / 1000);
  return seconds < 60 ? `${(millis / 1000).toFixed(1)} s` : `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
}

export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

// Leaves what has not changed alone, and with it the focus, a tooltip or a selection.
export function show(parent, nodes) {
  nodes.forEach((node, i) => {
    const old = parent.children[i];
    if (!old) parent.append(node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  while (parent.children.length > nodes.length) parent.lastElementChild.remove();
}
