/* Puts the page together. */
import { profile } from "./data.js";
import { find } from "./dom.js";
import { addFlameGraph } from "./flame.js";
import { readTheme } from "./painting.js";
import { change, state, watch } from "./state.js";
import { addReport, addSummary } from "./summary.js";
import { addTables } from "./tables.js";
import { addTimeline } from "./timeline.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
state.dark = prefersDark.matches;
prefersDark.addEventListener("change", () => change({ dark: prefersDark.matches }));
find("#theme").addEventListener("click", () => change({ dark: !state.dark }));
watch(["dark"], () => {
  document.documentElement.classList.toggle("dark", state.dark);
  find("#theme").textContent = state.dark ? "Light" : "Dark";
  readTheme();
});

document.title = `${profile.title} - Stackfall`;
find("#title").textContent =
  `${profile.title} · ${profile.host} · ${new Date(profile.date).toLocaleString()}`;
addSummary();
addTimeline();
addFlameGraph();
addTables();
addReport();

addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !event.defaultPrevented) find("#inspector").hidden = true;
  if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
  event.preventDefault();
  find("#search").focus();
});
