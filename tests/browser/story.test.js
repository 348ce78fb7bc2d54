// The first view of a failure must show its cause, in words that are drawn and not only listed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { LAPTOP, PHONE, drawn, duplicatingScenario, repository } from "./fixture.js";
import { sandbox } from "./suite.js";

/** The texts of the lanes, once the failure is drawn again. */
async function words(page) {
  await page.evaluate(() => {
    const context = document.querySelector("#lanes").getContext("2d");
    context.reset = () => ((window.words = []), CanvasRenderingContext2D.prototype.reset.call(context));
    context.fillText = (text) => window.words.push(text);
  });
  const opened = await page.innerText("#range");
  await page.keyboard.press("f");
  await drawn(page);
  assert.equal(await page.innerText("#range"), opened);
  return page.evaluate(() => window.words.join(" "));
}

test("a write that is applied twice is pointed out, on a phone too", async () => {
  const picture = sandbox.sweep(repository("sim-scenarios/kv-no-dedup.toml"), "0..8");
  for (const device of [LAPTOP, PHONE]) {
    const page = await sandbox.open(picture, device);
    const [value] = (await page.innerText(".given mark")).match(/\d+/);
    assert.match(await words(page), new RegExp(`the same request again.*(Append|Put)[^)]*${value}`));
  }
});

test("of many duplicates, the one that the reply shows twice is pointed out", async () => {
  sandbox.write("copies.toml", duplicatingScenario(40, "500ms"));
  sandbox.run(1, "run", "copies.toml", "--html", "copies.html");
  const page = await sandbox.open("copies.html");
  const [, twice] = (await page.innerText(".message")).match(/(?<=[";])(\d+\.\d+;)(?:.*;)?\1/);
  assert.match(await words(page), new RegExp(`the same request again.*duplicate: Append[^)]*${twice}`));
});

test("a stale read is drawn with the write that it missed, and the leader", async () => {
  const scenario = `version = 1\nworkload = { kind = "raft-kv", bug = "stale-read" }\nchaos.profile = "standard"`;
  sandbox.write("raft.toml", scenario);
  // Once shrunk, the order has no step that shows the stale state, so the page cannot name the missed write.
  const page = await sandbox.open(sandbox.sweep("raft.toml", "15..16", "--shrink-runs", "0"));
  const drawnWords = await words(page);
  for (const word of [await page.innerText(".stale code"), "get(", "leader", "failure"]) {
    assert.ok(drawnWords.includes(word), `${word} is not in: ${drawnWords}`);
  }
});
