/* Puts the page together. */
import { FROM_ADDRESS, addressOf, followAddress } from "./address.js";
import { profile } from "./data.js";
import { element, find } from "./dom.js";
import { addFlameGraph } from "./flame.js";
import { addInspector } from "./inspector.js";
import { addNeighbours } from "./neighbours.js";
import { readTheme } from "./painting.js";
import { addProcesses } from "./processes.js";
import { change, state, watch } from "./state.js";
import { addReport, addSummary } from "./summary.js";
import { addFunctions, addTables } from "./tables.js";
import { addTimeline } from "./timeline.js";

function addTheme() {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  state.dark = prefersDark.matches;
  prefersDark.addEventListener("change", () => change({ dark: prefersDark.matches }));
  find("#theme").addEventListener("click", () => change({ dark: !state.dark }));
  watch(["dark"], () => {
    document.documentElement.classList.toggle("dark", state.dark);
    find("#theme").textContent = state.dark ? "Light" : "Dark";
    readTheme();
  });
}

/** The flame graph goes to the bottom of the window, which leaves the timeline in view above it. */
function scrollToTab() {
  if (state.tab) find(`#${state.tab}`).scrollIntoView(state.tab !== "flame");
  else scrollTo(0, 0);
}

function addMenu() {
  for (const section of document.querySelectorAll("section")) {
    const link = element("a", {}, section.getAttribute("aria-label") ?? "");
    const point = () => link.setAttribute("href", addressOf({ tab: section.id }));
    for (const type of ["pointerenter", "focus"]) link.addEventListener(type, point);
    link.addEventListener("click", (event) => {
      if (event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      change({ tab: section.id });
      scrollToTab();
      section.focus({ preventScroll: true });
    });
    watch(["tab"], () => link.setAttribute("aria-current", String(state.tab === section.id)));
    point();
    find("nav").append(link);
  }
  watch(["tab"], (gesture) => gesture === FROM_ADDRESS && scrollToTab());
}

addTheme();
document.title = `${profile.title} - Stackfall`;
find("#title").textContent =
  `${profile.title} · ${profile.host} · ${new Date(profile.date).toLocaleString()}`;
addSummary();
addProcesses();
addTimeline();
addFlameGraph();
addFunctions();
addNeighbours();
addTables();
addReport();
addInspector();
addMenu();
followAddress();
scrollToTab();

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  find("#search").focus();
});
