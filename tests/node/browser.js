// One page of Chromium, and the ways that an operator uses it.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const candidates = process.env.PATH.split(delimiter).flatMap((dir) => [
  join(dir, "chromium"),
  join(dir, "chromium-browser"),
]);
export const browser = await chromium.launch({ executablePath: candidates.find(existsSync), args: ["--disable-quic"] });
export const page = await browser.newPage();
page.setDefaultTimeout(90_000);

export const sees = (text) => page.getByText(text).first().waitFor();
export const follow = (name) => page.getByRole("link", { name }).first().click();
export async function press(name, outcome) {
  await page.getByRole("button", { name }).first().click();
  await page.getByRole("status").getByText(outcome).waitFor();
}
