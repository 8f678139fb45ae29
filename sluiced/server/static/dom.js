// Building elements, and bringing the document up to date with them.
//
// A string only ever becomes a text node or an attribute's value. An update changes the nodes that are there,
// matched by `data-key` or else by position, so focus, selection and scrolling outlive it.

const SVG = "http://www.w3.org/2000/svg";

/** h("p.note.dim", {title: "…", onclick() {}}, "text", child, [more]). Children that are false or null are left out. */
export function h(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElement(tag), classes, rest);
}

export function svg(name, ...rest) {
  const [tag, ...classes] = name.split(".");
  return fill(document.createElementNS(SVG, tag), classes, rest);
}

function fill(element, classes, rest) {
  const { class: more, onclick, ...attributes } = rest[0]?.constructor === Object ? rest.shift() : {};
  const names = [classes, more].flat().filter(Boolean).join(" ");
  if (names) element.setAttribute("class", names);
  if (onclick) element.onclick = onclick;
  for (const [name, value] of Object.entries(attributes)) {
    if (isGiven(value)) element.setAttribute(name, value);
  }
  element.append(...rest.flat(Infinity).filter(isGiven));
  return element;
}

const isGiven = (value) => value !== false && value !== null && value !== undefined;

export function update(root, ...children) {
  const focused = document.activeElement;
  patchChildren(root, h("div", children));
  if (focused === document.activeElement || focused === document.body) return;
  // Moving a node blurs it. If it has gone altogether, the keyboard goes on from the part that held it.
  (focused.isConnected ? focused : root).focus({ preventScroll: true });
}

function patchChildren(old, fresh) {
  const kept = byKey(old);
  const wanted = [...byKey(fresh)].map(([key, node]) => (kept.has(key) ? patch(kept.get(key), node) : node));
  const staying = new Set(wanted);
  for (const node of [...old.childNodes]) if (!staying.has(node)) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

function byKey(parent) {
  const found = new Map();
  const seen = new Map();
  for (const node of parent.childNodes) {
    const kind = `${node.nodeName} ${node.dataset?.key ?? node.classList?.[0] ?? ""}`;
    seen.set(kind, (seen.get(kind) ?? 0) + 1);
    found.set(`${kind} ${seen.get(kind)}`, node);
  }
  return found;
}

function patch(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  old.onclick = fresh.onclick;
  patchChildren(old, fresh);
  return old;
}
