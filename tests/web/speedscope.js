/* Checks files against speedscope's schema, and opens the first in its page.
 * Usage: speedscope.js FUNCTION FILE... */
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import Ajv from "ajv";
import { withPage } from "./browser.js";

const [name, ...files] = process.argv.slice(2);
const release = fileURLToPath(
  new URL("../../node_modules/speedscope/dist/release/", import.meta.url),
);
const read = (path) => JSON.parse(readFileSync(path, "utf8"));
const validate = new Ajv({ strict: false }).compile(read(`${release}file-format-schema.json`));
for (const file of files)
  assert.ok(validate(read(file)), `${file}: ${JSON.stringify(validate.errors)}`);

await withPage(
  `${release}index.html`,
  async (page) => {
    await page.locator("input[type=file]").first().setInputFiles(files[0]);
    await page.getByText("Sandwich").click();
    await page.getByText(name, { exact: true }).first().waitFor();
  },
  { isForeign: true },
);
