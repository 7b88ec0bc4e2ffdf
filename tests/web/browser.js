/* Opens a file in Chromium, or with BROWSER=firefox in Firefox, through WebDriver BiDi.
 * Any error on its console, or any request for something else, fails. */
import assert from "node:assert/strict";
import { pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const isFirefox = process.env.BROWSER === "firefox";

const launch = () =>
  isFirefox
    ? firefox.launch({ channel: "moz-firefox", executablePath: "/usr/bin/firefox-esr" })
    : chromium.launch({ executablePath: "/usr/bin/chromium" });

export async function withPage(file, use, { colorScheme = "light", isForeign = false } = {}) {
  const browser = await launch();
  try {
    const page = await browser.newPage({
      viewport: { width: 1440, height: 1100 },
      colorScheme,
      offline: true,
    });
    const address = pathToFileURL(file).href;
    const trouble = [];
    page.setDefaultTimeout(15000);
    page.on("console", (message) => isForeign || trouble.push(message.text()));
    page.on("pageerror", (error) => trouble.push(error.message));
    page.on("dialog", (dialog) => {
      trouble.push(dialog.message());
      dialog.dismiss();
    });
    page.on("request", (request) => {
      if (
        !isForeign &&
        request.url().split("#")[0] !== address &&
        !request.url().startsWith("data:")
      )
        trouble.push(request.url());
    });
    await page.evaluate(() => new Promise(requestAnimationFrame));
    const began = performance.now();
    await page.goto(address);
    await use(page, began).finally(() => assert.deepEqual(trouble, []));
  } finally {
    await browser.close();
  }
}

export const drawn = (page) =>
  page.evaluate(() => new Promise((done) => requestAnimationFrame(() => setTimeout(done))));
