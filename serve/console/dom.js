// Building the page. Strings only ever become text nodes, and the page's policy forbids any other way.

const SVG_TAGS = new Set(["svg", "rect", "line", "polyline", "polygon", "title"]);
/** Set by what the person does, and so left alone when an element is drawn again. */
const LIVE = ["open", "aria-busy", "aria-disabled", "aria-invalid"];

/** `h("a.task", {href, onclick}, ...children)`. The attributes may be left out. `key` names what the element is about. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  const { key, style, ...attributes } = children[0]?.constructor === Object ? children.shift() : {};
  node.classList.add(...classes.filter(Boolean));
  Object.assign(node, { key: `${classes[0]} ${key}`, handlers: {} });
  Object.assign(node.style, style);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) listen(node, name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of present(children)) node.append(child);
  return node;
}

const present = (children) => [children].flat(Infinity).filter((child) => child || child === 0);
const handle = (event) => event.currentTarget.handlers[event.type]?.(event);

function listen(node, type, handler) {
  node.handlers[type] = handler;
  node.addEventListener(type, handle);
}

/** A part of the page that follows its data. Elements are changed in place, so no click, focus or typing is lost. */
export function region(draw, selector = "div.stack") {
  const node = h(selector);
  node.show = (data) => patch(node, h("div", [draw(data)]));
  return node;
}

function patch(parent, wanted) {
  const identity = (node) => `${node.nodeName} ${node.key}`;
  const old = new Map();
  for (const node of parent.childNodes) old.get(identity(node))?.push(node) ?? old.set(identity(node), [node]);
  const next = [...wanted.childNodes].map((node) => update(old.get(identity(node))?.shift(), node));
  for (const node of [...old.values()].flat()) node.remove();
  let place = parent.firstChild;
  for (const node of next) {
    if (node === place) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

function update(node, wanted) {
  if (!node) return wanted;
  if (node instanceof Text) return node.data === wanted.data ? node : Object.assign(node, { data: wanted.data });
  const { checked } = wanted;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (LIVE.includes(name) || node.getAttribute(name) === wanted.getAttribute(name)) continue;
    if (name === "style") node.style.cssText = wanted.style.cssText;
    else if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name));
    else node.removeAttribute(name);
  }
  node.handlers = {};
  for (const [type, handler] of Object.entries(wanted.handlers)) listen(node, type, handler);
  patch(node, wanted);
  if (node.hasAttribute("data-setting") && !node.ariaBusy) node.checked = checked;
  return node;
}

export const card = (title, ...children) => h("section.card", { key: title }, title && h("h2", title), children);
export const empty = (...text) => h("p.empty", text);
export const field = (label, control, selector = "label") => h(selector, { key: label }, label, control);
export const select = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, label]) => h("option", { key: value, value, selected: value === chosen }, label)));

/** Each item has its own key, so that a row's buttons never pass to another item. */
export const list = (items, keyOf, draw, whenEmpty) =>
  items.length ? h("ul.list", items.map((item) => h("li", { key: keyOf(item) }, draw(item)))) : whenEmpty && empty(whenEmpty);
