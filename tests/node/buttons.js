// Changes things behind a page's back, and presses its buttons. tests/operations/dashboard.rs sets the scene.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { browser, follow, page, press } from "./browser.js";

const [address, binary, probe] = process.argv.slice(2);
const open = (path) => page.goto(`http://${address}/${path}`);
const run = (line, input) => execFileSync(binary, [...line.split(" "), "--json"], { input, encoding: "utf8" });
const dead = (queue = "quiote_queue") => JSON.parse(run(`status --queue ${queue}`)).dead;
const deploy = (flags = "") =>
  execFileSync(binary, ["deploy", probe, "--class=probe", ...flags.split(" ").filter(Boolean)]);
const handler = () => JSON.parse(run("handlers show probe"));

let question;
page.on("dialog", (dialog) => {
  question = dialog.message();
  dialog.accept();
});

function bury(uids, { queue = "quiote_queue", jobClass = "dying" } = {}) {
  const lines = uids.map((uid) => JSON.stringify({ uid, job_class: jobClass, params: { fail: 9, quiet: true } }));
  run(`push --file - --queue ${queue}`, lines.join("\n"));
  run(`work --stop-when-empty --queue ${queue} --log-level error`);
}

async function search(text) {
  await page.getByRole("searchbox").fill(text);
  await page.keyboard.press("Enter");
  await page.waitForURL(new RegExp(`search=${text}`));
}

/** As when the pointer rests on a button, the page stays as it is. */
const freeze = () =>
  page.route("**/*", (route) => (route.request().resourceType() === "fetch" ? route.abort() : route.continue()));

async function aSearchForgetsOnlyWhatItShowed() {
  bury(Array.from({ length: 100 }, (_, n) => `order-${n + 1}`));
  await open("dead");
  await search("order-1");
  await press("Forget these", "Forgot 1 job.");
  assert.match(question, /^Forget 1 dead letter in quiote_queue\?/);
  await search("order-");
  bury(["order-late"]);
  await press("Forget these", "Forgot 50 jobs");
  assert.equal(dead(), 50);
  run("failed show order-late");
}

async function allMeansThoseThatWereCounted() {
  await open("dead");
  run("failed forget order-late");
  await press("Forget all", "the page showed 50 dead letters, and there are now 49");
  bury(["later"]);
  await press("Forget all", "Forgot 49 jobs");
  assert.equal(dead(), 1);
}

async function aLetterThatDiedAgainIsAnother() {
  await open("dead");
  run("failed retry later");
  bury([]);
  await press("Forget later", "Not done");
  assert.equal(dead(), 1);
}

async function aSearchStaysWithinItsGroup() {
  bury(["later-a", "later-b"], { jobClass: "dying.too" });
  await open("dead");
  await page.getByRole("region", { name: "Causes" }).getByRole("link", { name: "2" }).click();
  await search("later");
  await press("Forget these", "Forgot 2 jobs");
  assert.equal(dead(), 1);
}

async function goingBackShowsTheQueueThatButtonsActOn() {
  bury(["letter"], { queue: "mail" });
  await open("dead");
  await page.getByLabel("Queue").selectOption("mail");
  await page.getByRole("button", { name: "Show" }).click();
  await page.waitForURL(/queue=mail/);
  await page.goBack();
  assert.equal(await page.getByLabel("Queue").inputValue(), "quiote_queue");
  await press("Forget all", "Forgot 1 job");
  assert.match(question, /in quiote_queue/);
  assert.deepEqual([dead(), dead("mail")], [0, 1]);
}

async function aChangeOfVersionIsRefusedIfTheHandlerHasMovedOn() {
  await freeze();
  deploy("--canary=1%");
  await follow("Handlers");
  deploy("--canary=1%");
  await press("Promote probe", "probe has changed since");
  assert.match(question, /on version 2/);
  deploy();
  await press("End canary probe", "probe has changed since");
  assert.match(question, /End canary version 3.* on version 1/);
  deploy();
  await press("Roll back probe", "probe has changed since");
  assert.equal(handler().version, 5);
}

async function aPauseSaysThatItIsForEveryQueue() {
  await press("Pause probe", "Paused probe on every queue");
  assert.equal(question, "Pause probe on every queue?");
}

async function aScheduleThatWasReplacedStays() {
  run("schedule add tick probe --every 1h");
  await open("schedules");
  run("schedule add tick probe --every 2h");
  await press("Remove tick", "has changed since");
  await press("Remove tick", "Removed the schedule");
}

async function aJobIsNotAnotherWithItsUid() {
  const push = (jobClass, delay) => run("push --file -", JSON.stringify({ uid: "order", job_class: jobClass, delay }));
  const delayed = () => JSON.parse(run("jobs list --state delayed")).job_class;
  push("newsletter", "1h");
  for (const [button, jobClass] of [
    ["Run now order", "refund"],
    ["Cancel order", "invoice"],
  ]) {
    await open("jobs?state=delayed");
    run("jobs cancel order");
    push(jobClass, "1h");
    await press(button, "has changed since");
    assert.equal(delayed(), jobClass);
  }
  push("twin", "2h");
  await press("Cancel order", "Cancelled job order");
  assert.equal(delayed(), "twin");
}

try {
  for (const step of [
    aSearchForgetsOnlyWhatItShowed,
    allMeansThoseThatWereCounted,
    aLetterThatDiedAgainIsAnother,
    aSearchStaysWithinItsGroup,
    goingBackShowsTheQueueThatButtonsActOn,
    aChangeOfVersionIsRefusedIfTheHandlerHasMovedOn,
    aPauseSaysThatItIsForEveryQueue,
    aScheduleThatWasReplacedStays,
    aJobIsNotAnotherWithItsUid,
  ]) {
    await step();
  }
} finally {
  await browser.close();
}
