/* Elements. Text only ever becomes a text node, so a program's names cannot become markup. */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(tag, attributes = {}, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

/** @param {string} label @param {() => void} action @param {Record<string, string>} attributes */
export function button(label, action, attributes = {}) {
  const made = element("button", { type: "button", ...attributes }, label);
  made.addEventListener("click", action);
  return made;
}

/** @param {string} selector */
export function find(selector) {
  const found = document.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`the page has no ${selector}`);
  return found;
}

/** Adds a section to the page and its menu. @param {string} id @param {string} title @param {Node[]} children */
export function section(id, title, ...children) {
  find("nav").append(element("a", { href: `#${id}` }, title));
  return find("main").appendChild(element("section", { id, "aria-label": title }, ...children));
}

/** A heading with controls beside it. @param {string} title @param {(Node | string)[]} controls */
export const bar = (title, ...controls) =>
  element("div", { class: "bar" }, element("h2", {}, title), ...controls);

/** @param {string} colour */
export function swatch(colour) {
  const made = element("span", { class: "swatch" });
  made.style.background = colour;
  return made;
}
