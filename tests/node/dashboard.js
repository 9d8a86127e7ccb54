// Drives the dashboard as an operator would, and leaves screenshots. tests/operations/dashboard.rs sets the scene.
import assert from "node:assert/strict";
import { join } from "node:path";
import { browser, follow, page, press, sees } from "./browser.js";

const [address, markup, screenshots] = process.argv.slice(2);
const origin = `http://${address}`;

const faults = [];
page.on("dialog", (dialog) => {
  if (dialog.type() !== "confirm") faults.push(`a job's text ran as a script: ${dialog.message()}`);
  dialog.accept();
});
page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(`loaded ${request.url()}`));

async function everyPageFitsBothThemesAndAPhone() {
  const states = ["processing", "ready", "delayed", "held"].map((state) => `jobs?state=${state}`);
  const letter = `letter?id=${encodeURIComponent(markup)}`;
  const backgrounds = new Set();
  for (const [colorScheme, width] of Object.entries({ light: 1240, dark: 360 })) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 700 });
    for (const path of ["", "handlers", "handler?name=capable", ...states, "schedules", "batches", "dead", letter]) {
      assert.ok((await page.goto(`${origin}/${path}`)).ok(), path);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width, `${path} is too wide`);
      assert.equal(await page.locator("main img, main script").count(), 0, path);
      backgrounds.add(await page.evaluate(() => getComputedStyle(document.body).backgroundColor));
      await page.screenshot({
        path: join(screenshots, `${colorScheme}-${path.replace(/\W+/g, "-").slice(0, 21)}.png`),
      });
    }
  }
  assert.equal(backgrounds.size, 2);
  await page.setViewportSize({ width: 1240, height: 700 });
}

async function jobs() {
  await page.goto(`${origin}/jobs`);
  await sees(`3/10 ${markup}`);
  await press("Cancel long", "Cancelled job long");
  await follow("Delayed");
  await press("Run now later", "is ready");
  await follow("Held");
  await sees(`no handler serves ${markup}`);
  await follow("Batches");
  await sees("1 of 1");
  await follow("Schedules");
  await press("Remove", "Removed the schedule");
}

async function deadLetters() {
  await follow("Dead letters");
  await follow("Next page");
  await page.waitForURL(/time=/);
  assert.equal(await page.getByRole("region", { name: "Letters" }).locator("tbody tr").count(), 12);
  await page.getByRole("searchbox").fill("ALWAYS panics");
  await page.keyboard.press("Enter");
  await page.waitForURL(/search=/);
  await page.getByRole("region", { name: "Letters" }).getByRole("link").click();
  for (const text of [`["${markup}"]`, "misbehave::panic", "note: run with"]) await sees(text);
  await press("Retry", "Retried 1 job");
  await press("Retry group probe error", "Retried 60 jobs");
  do await page.reload();
  while (!(await page.getByRole("heading", { name: "Dead letters 62" }).count()));
  await press(/^Forget group +malformed/, "Forgot 1 job");
  await press("Forget all", "Forgot 61 jobs");
}

async function handlers() {
  await follow("Handlers");
  await press("Roll back probe", "version 1");
  await press("Promote capable", "version 2");
  await follow("misbehave");
  await sees("100.0%");
  await sees("of 128.0 MiB");
  await press("Pause misbehave", "Paused misbehave");
}

async function overviewIsLiveAndWorksByKeyboard() {
  await page.goto(origin);
  const other = await browser.newPage();
  await other.goto(origin);
  for (const key of ["Tab", "Enter", "Tab", "Enter"]) await other.keyboard.press(key);
  await other.getByRole("status").getByText("Paused quiote_queue").waitFor();
  await page.mouse.move(0, 0);
  await page.bringToFront();
  await sees("This queue is paused");
  await page.getByRole("img", { name: /Failed attempts .* peak of [1-9]/ }).waitFor();
}

try {
  for (const step of [
    everyPageFitsBothThemesAndAPhone,
    jobs,
    deadLetters,
    handlers,
    overviewIsLiveAndWorksByKeyboard,
  ]) {
    await step();
  }
  assert.deepEqual(faults, []);
} finally {
  await browser.close();
}
