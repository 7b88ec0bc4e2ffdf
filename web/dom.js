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

/** @param {string} id @param {string} title @param {Node[]} children */
export const section = (id, title, ...children) =>
  find("main").appendChild(
    element("section", { id, "aria-label": title, tabindex: "-1" }, ...children),
  );

/** A menu of [value, label] pairs.
 * @param {string} id @param {string} label @param {string[][]} options @param {(value: string) => void} choose */
export function menu(id, label, options, choose) {
  const made = element(
    "select",
    { id, "aria-label": label },
    ...options.map(([value, text]) => element("option", { value }, text)),
  );
  made.addEventListener("change", () => choose(made.value));
  return made;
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
