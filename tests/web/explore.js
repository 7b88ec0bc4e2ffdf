/* Moves about the page, and checks that its parts keep in step.
 * Usage: explore.js SCENARIO PAGE FACTS, with the facts as JSON. */
import assert from "node:assert/strict";
import { drawn, withPage } from "./browser.js";
import { click, column, goToRow, has, picture, text } from "./reader.js";

const [scenario, file, json] = process.argv.slice(2);
const facts = JSON.parse(json ?? "{}");

const show = (page, words) =>
  page.locator(".findings li", { hasText: words }).getByRole("button", { name: "Show" }).click();
const chooseRow = (page, table, name) =>
  page
    .locator(`#${table} tbody tr`)
    .filter({ has: page.getByText(name, { exact: true }) })
    .first()
    .click();
const spanOf = (page) =>
  Promise.all(["#from", "#to"].map(async (id) => Number(await page.locator(id).inputValue())));
const lineInPanel = async (page) => Number(await text(page, "#inspector .here td:nth-child(2)"));

async function type(page, id, words) {
  await page.locator(id).fill(words);
  await page.keyboard.press("Enter");
}

/** All that a link must restore. */
async function view(page) {
  await drawn(page);
  const selectors = ["#scope", "#found", "#inspector", "nav [aria-current=true]"];
  return {
    texts: await Promise.all(selectors.map((at) => page.locator(at).allTextContents())),
    zoom: /^(Zoomed to \S+)?/.exec(await text(page, "#flame-status"))[0],
    search: await page.locator("#search").inputValue(),
    address: await page.evaluate(() => location.hash),
  };
}

async function travel(page, steps) {
  await page.evaluate(
    (count) =>
      new Promise((done) => {
        addEventListener("popstate", () => setTimeout(done), { once: true });
        history.go(count);
      }),
    steps,
  );
}

/** How many pixels have a colour between two. */
const pixels = (page, section, test) =>
  drawn(page).then(() =>
    page.locator(`#${section} canvas`).evaluate((canvas, [least, most]) => {
      const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
      copy.drawImage(canvas, 0, 0);
      const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
      let count = 0;
      for (let at = 0; at < data.length; at += 4)
        count += least.every((low, i) => data[at + i] >= low && data[at + i] <= most[i]);
      return count;
    }, test),
  );
const MARKER_RED = [
  [190, 30, 30],
  [200, 45, 45],
];
const WORSE_RED = [
  [240, 105, 105],
  [255, 125, 125],
];

const scenarios = {
  async address(page) {
    const views = [await view(page)];
    const steps = [
      () => type(page, "#from", "0.001"),
      () => page.locator("#search").pressSequentially("solve"),
      () => page.keyboard.press("Enter"),
      () => page.locator("#flame canvas").press("Enter"),
      () => goToRow(page, "CPU").then(() => page.keyboard.press("Enter")),
      () => page.keyboard.press("w"),
      () => page.locator("nav").getByText("Functions").click(),
    ];
    for (const step of steps) {
      await step();
      if (views.length === 2) await page.waitForFunction(() => location.hash.includes("solve"));
      views.push(await view(page));
    }
    assert.equal(new Set(views.map(({ address }) => address)).size, views.length);
    assert.equal(views.at(-1).zoom, "Zoomed to solve.");
    await page.locator("#theme").focus();
    const timeline = await picture(page, "timeline");
    await page.reload();
    assert.deepEqual(await view(page), views.at(-1));
    assert.equal(await picture(page, "timeline"), timeline);
    assert.ok(await page.evaluate(() => scrollY > 0));
    for (const earlier of views.slice(0, -1).reverse()) {
      await travel(page, -1);
      assert.deepEqual(await view(page), earlier);
    }
    await travel(page, steps.length);
    assert.deepEqual(await view(page), views.at(-1));
    await page.evaluate(() => (location.hash = "thread=999&selection=leak:99&span=x&search=main"));
    await page.getByText("ignored: thread, selection, span").waitFor();
    await has(page, "#found", "found");
  },

  async showIdle(page) {
    await show(page, "stood idle");
    assert.equal(await lineInPanel(page), facts.line);
    await has(page, "#flame-status", "Zoomed to prepare");
    const [start, end] = await spanOf(page);
    assert.ok(Math.abs((end - start) / facts.gap - 1) < 0.5, `${start} to ${end}`);
  },

  async showHot(page) {
    await show(page, "Hot: wipe");
    await has(page, "#inspector .here", "the library call");
    assert.ok((await spanOf(page))[0] > 0.4);
    await show(page, "Hot: mix (");
    await has(page, "#flame-status", "Zoomed to mix.");
    await has(page, "#inspector .here", "the hot line");
    assert.deepEqual((await page.locator(".stack .name").allTextContents()).slice(0, 2), [
      "mix",
      "often",
    ]);
  },

  async source(page) {
    await chooseRow(page, "functions", "mix");
    await has(page, "#inspector .here", "the hot line");
    const whole = await text(page, "#inspector dl");
    await type(page, "#to", "0.1");
    assert.notEqual(await text(page, "#inspector dl"), whole);
    await click(page, "timeline", "Clear");
    assert.equal(await text(page, "#inspector dl"), whole);
    await page.locator(".stack button", { hasText: "often" }).click();
    await has(page, "#inspector .here", "the frequent call");
    await chooseRow(page, "functions", "wipe");
    await has(page, "#inspector .here", "the library call");
    await page.reload();
    await has(page, "#inspector .here", "the library call");
    assert.ok((await page.locator("#functions").boundingBox()).y < page.viewportSize().height / 2);
    await page.locator("#flame canvas").click({ position: { x: 5, y: 5 } });
    assert.ok(await page.locator("#inspector").isHidden());
  },

  async crash(page) {
    for (const frame of facts.frames) {
      await page.locator("#summary").getByRole("button", { name: frame.function }).first().click();
      assert.equal(await lineInPanel(page), frame.line);
    }
  },

  /** The first click opens the panel, which narrows the timeline and may cover the pointer. */
  async doubleClick(page) {
    await click(page, "timeline", "Whole run");
    const canvas = page.locator("#timeline canvas");
    await canvas.scrollIntoViewIfNeeded();
    const box = await canvas.boundingBox();
    const tried = [];
    for (const part of [0.55, 0.8]) {
      const x = box.x + part * box.width;
      let name;
      let y = box.y + 30;
      for (; !name && y < box.y + box.height; y += 8) {
        await page.mouse.move(x, y);
        name = /^\w+ phase/.exec(await page.locator("#tip:visible").allInnerTexts())?.[0];
      }
      if (!name) continue;
      await page.mouse.dblclick(x, y - 4, { delay: 60 });
      await has(page, "#inspector h2", name);
      const start = Number(/Start\s+([\d.]+)/.exec(await text(page, "#inspector dl"))[1]);
      assert.equal((await spanOf(page))[0], start);
      await canvas.press("Escape");
      await drawn(page);
      tried.push(name);
    }
    assert.ok(tried.length);
  },

  async trouble(page) {
    assert.ok((await pixels(page, "timeline", MARKER_RED)) > 50);
    assert.ok((await pixels(page, "timeline", WORSE_RED)) > 50);
    await click(page, "summary", "Show in the timeline");
    await has(page, "#inspector", "never finished");
    await goToRow(page, facts.stream);
    await page.keyboard.press("End");
    await has(page, "#timeline-status", "never finished");
    await has(page, "#inspector h2", facts.stuck);
    await has(page, "#inspector [aria-pressed=true]", `work.cu:${facts.line}`);
  },

  async processes(page) {
    const name = `janitor (pid ${facts.pid})`;
    assert.deepEqual((await column(page, "programs-table", 5)).slice(0, 2), ["titles", "deep"]);
    const height = async () => (await page.locator("#timeline canvas").boundingBox()).height;
    const all = await height();
    await chooseRow(page, "processes-table", name);
    await has(page, "#scope", name);
    assert.ok(Math.abs(parseFloat(await text(page, "#scope")) - 200) < 30);
    await drawn(page);
    assert.ok((await height()) < all);
    await page.locator("#process").selectOption({ label: "Every titles" });
    assert.ok(Math.abs(parseFloat(await text(page, "#scope")) - 600) < 90);
    await page.locator("#process").selectOption("");
    await page.locator("#roots").selectOption("program");
    await page.locator("#flame canvas").press("ArrowDown");
    await has(page, "#flame-status", "titles");
    await page.keyboard.press("ArrowRight");
    await page.keyboard.press("Enter");
    await page.reload();
    await has(page, "#flame-status", "Zoomed to deep");
  },

  async part(page) {
    await has(page, "#scope", "in 0.1 s to 0.3 s");
    assert.doesNotMatch(await page.locator("main").innerText(), /whole run/i);
    for (const [words, complaint] of [
      ["0.2x", "is not a time"],
      ["7", "covers only 0.100 s to 0.300 s"],
    ]) {
      await type(page, "#from", words);
      await has(page, "#span-complaint", complaint);
    }
    await type(page, "#from", "200 ms");
    await type(page, "#to", "500");
    await has(page, "#scope", "0.200 s to 0.300 s");
    await type(page, "#to", "0,15");
    await has(page, "#span-complaint", "must end after");
    await chooseRow(page, "functions", "mix");
    await has(page, "#inspector", "--source off");
  },

  async keyboard(page) {
    const focused = (selector) =>
      page.evaluate((at) => document.activeElement.matches(at), selector);
    const tabTo = async (selector) => {
      for (let presses = 0; presses < 80 && !(await focused(selector)); presses++)
        await page.keyboard.press("Tab");
      assert.ok(await focused(selector), selector);
    };
    await tabTo(".findings button");
    await page.keyboard.press("Enter");
    assert.ok(await focused("#flame canvas"));
    await page.keyboard.press("i");
    await page.keyboard.press("ArrowDown");
    await has(page, "#inspector .here", "the frequent call");
    await page.keyboard.press("Escape");
    assert.ok(await focused("#flame canvas"));
    await page.keyboard.press("Shift+Tab");
    await page.evaluate(() => (location.hash = ""));
    await page.waitForFunction(() => document.querySelector("#scope").innerText.includes("whole"));
    assert.deepEqual(await column(page, "callers", 2), ["often", "seldom"]);
    await tabTo("#callers tbody tr");
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await has(page, "#callees", "of seldom");
    assert.equal((await column(page, "callees", 2))[0], "mix");
    await page.keyboard.press("Enter");
    await has(page, "#inspector h2", "main");
    const [left, right] = await Promise.all(
      ["#callers", "#callees"].map((id) => page.locator(id).boundingBox()),
    );
    assert.ok(left.y === right.y && left.x + left.width <= right.x);
  },

  async diff(page) {
    await has(page, "h1", "Something got slower");
    assert.equal((await column(page, "functions", 6))[0], "mix");
    assert.equal((await column(page, "functions", 5))[0], "slower");
    const red = await pixels(page, "flame", WORSE_RED);
    await click(page, "flame", "Old widths");
    assert.ok(red > (await pixels(page, "flame", WORSE_RED)));
    await chooseRow(page, "functions", "mix");
    assert.match(await text(page, "#inspector dl"), /\d+ ms, [\d.]+% → 1\.\d+ s/);
    await has(page, "#inspector .here", "the hot line");
  },

  async svg(page) {
    const box = (name) =>
      page.locator("#boxes > svg", { has: page.getByText(name, { exact: true }) }).first();
    await box("wipe").locator("rect").click();
    assert.equal(Math.round(parseFloat(await box("wipe").getAttribute("width"))), 100);
    assert.equal(await box("often").getAttribute("display"), "none");
    await page.keyboard.press("Escape");
    assert.equal(await box("often").getAttribute("display"), "inline");
  },
};

await withPage(file, scenarios[scenario]);
