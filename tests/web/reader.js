/* What a reader does on the page, and sees there. */
import assert from "node:assert/strict";
import { drawn } from "./browser.js";

export const text = (page, selector) => page.locator(selector).first().innerText();
export const column = (page, table, at) =>
  page.locator(`#${table} tbody td:nth-child(${at})`).allTextContents();
export const click = (page, section, name) =>
  page
    .locator(`#${section}`)
    .getByRole("button", { name: new RegExp(`^${name}( [▲▼])?$`) })
    .click();
export const picture = (page, section) =>
  drawn(page).then(() =>
    page.locator(`#${section} canvas`).evaluate((canvas) => canvas.toDataURL()),
  );

export async function has(page, selector, wanted) {
  const found = await text(page, selector);
  assert.ok(found.includes(wanted), `${selector} lacks "${wanted}": ${found}`);
}

export async function pressUntil(page, key, selector, wanted) {
  for (let presses = 0; presses < 200 && !(await text(page, selector)).includes(wanted); presses++)
    await page.keyboard.press(key);
  await has(page, selector, wanted);
}

export async function goToRow(page, title) {
  await page.locator("#timeline canvas").focus();
  for (let presses = 0; presses < 12; presses++) await page.keyboard.press("ArrowUp");
  await pressUntil(page, "ArrowDown", "#timeline-status", title);
}
