// Building nodes. Text is only ever appended as text.

const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";
const flat = (children) => children.flat(Infinity).filter(isShown);

function dress(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  for (const child of flat(children)) node.append(child);
  return node;
}

/** h("p.note", {title: "…"}, "text", node). The attributes may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = dress(document.createElement(tag || "div"), rest[0]?.constructor === Object ? rest.shift() : {}, rest);
  if (classes.length) node.classList.add(...classes);
  return node;
}

export const svg = (tag, attributes, ...children) =>
  dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace a node's children. The keyboard's focus moves to the control that takes its old one's place. */
export function fill(node, ...children) {
  const nameOf = (control) => `${control.closest("[data-key]")?.dataset.key} ${control.ariaLabel ?? control.textContent}`;
  const focused = node.contains(document.activeElement) && nameOf(document.activeElement);
  node.replaceChildren();
  dress(node, {}, children);
  if (focused) [...node.querySelectorAll("a, button, input")].find((control) => nameOf(control) === focused)?.focus();
  return node;
}
