// Changes the page in place, and only where it differs, so that a refresh leaves focus, selection and scroll alone.
// Text is only ever set as text: much of it comes from the instance.

export const byId = (id) => document.getElementById(id);

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

export function setShown(element, shown) {
  element.toggleAttribute('hidden', !shown);
}

// A tone is good, busy, warn, bad or plain; style.css gives each its colours.
export function setTone(element, tone) {
  setAttribute(element, 'data-tone', tone);
}

export function setBadge(element, text, tone) {
  setText(element, text);
  setTone(element, tone);
}

// copyTemplate returns the copy as root, and each of its elements that has a data-part under that name.
export function copyTemplate(id) {
  const root = document.importNode(byId(id).content.firstElementChild, true);
  const parts = { root };
  for (const element of root.querySelectorAll('[data-part]')) parts[element.dataset.part] = element;
  return parts;
}

const copiesIn = new WeakMap();

// setList makes container hold one copy of a template for each item, in order. An item keeps its copy for as long as
// keyOf gives it the same key. fill(parts, item) brings a copy up to date.
export function setList(container, template, items, keyOf, fill) {
  const old = copiesIn.get(container) ?? new Map();
  const copies = new Map();
  for (const item of items) {
    let key = keyOf(item);
    while (copies.has(key)) key += '+';
    const parts = old.get(key) ?? copyTemplate(template);
    fill(parts, item);
    copies.set(key, parts);
  }
  for (const [key, { root }] of old) {
    if (!copies.has(key)) root.remove();
  }
  copiesIn.set(container, copies);
  arrange(container, [...copies.values()].map((parts) => parts.root));
}

// arrange never moves the child that has the focus, which would lose it, but moves the others around it.
function arrange(container, children) {
  let next = container.firstElementChild;
  for (const child of children) {
    if (child === next || child.contains(document.activeElement)) next = child.nextElementSibling;
    else container.insertBefore(child, next);
  }
}
