/* The script inside an SVG flame graph: zoom and search. It is not part of the web page. */
{
  const status = document.getElementById("status");
  const boxes = [...document.querySelectorAll("#boxes > svg")].map((element) => {
    /** @param {string} name */
    const number = (name) => parseFloat(element.getAttribute(name) ?? "");
    const start = number("x");
    const rect = element.querySelector("rect");
    const [fill, title] = [rect?.getAttribute("fill") ?? "", element.firstChild?.textContent ?? ""];
    const name = title.slice(0, title.lastIndexOf(": "));
    return { element, rect, fill, name, start, end: start + number("width"), y: number("y") };
  });
  const HINT = "Click a box to zoom · / searches · Esc resets";
  const ROUNDING = 0.0002;

  /** @param {string} text */
  const say = (text) => status?.replaceChildren(text);

  /** @param {(typeof boxes)[number]} chosen */
  const zoom = (chosen) => {
    const scale = 100 / (chosen.end - chosen.start);
    for (const { element, start, end, y } of boxes) {
      const [from, to] = [Math.max(start, chosen.start), Math.min(end, chosen.end)];
      element.setAttribute("display", to - from > ROUNDING ? "inline" : "none");
      element.setAttribute("opacity", y < chosen.y ? "0.6" : "1");
      element.setAttribute("x", `${(from - chosen.start) * scale}%`);
      element.setAttribute("width", `${Math.max(0, to - from) * scale}%`);
    }
  };

  /** Boxes come depth first, so a match within another begins before that one ends.
   * @param {string} text */
  const search = (text) => {
    let [covered, reach] = [0, 0];
    for (const { rect, fill, name, start, end } of boxes) {
      const isMatch = Boolean(text) && name.toLowerCase().includes(text.toLowerCase());
      rect?.setAttribute("fill", isMatch ? "#f07be0" : fill);
      if (isMatch && end > reach) [covered, reach] = [covered + end - Math.max(start, reach), end];
    }
    say(text ? `"${text}" is in ${covered.toFixed(1)}%` : HINT);
  };

  document.documentElement.setAttribute("width", "100%");
  for (const box of boxes) box.element.addEventListener("click", () => zoom(box));
  addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      search(prompt("Search for a function") ?? "");
    } else if (event.key === "Escape") {
      zoom(boxes[0]);
      search("");
    }
  });
  say(HINT);
}
