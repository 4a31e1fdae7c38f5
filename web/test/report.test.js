// The report, in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { browser, folder } from "./browser.js";

/** The page of a trace under fifo and fair. The test fails if it logs an error or asks for anything. */
async function open(context, trace, flags, options = {}) {
  const file = join(folder, "page.html");
  writeFileSync(join(folder, "trace"), trace);
  const policies = ["--policy", "fifo", "--policy", "fair"];
  execFileSync(process.env.FAIRFEED, ["simulate", "trace", "--report", file, ...policies, ...flags], {
    cwd: folder,
  });
  const page = await browser.newPage(options);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => faults.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || faults.push(request.url()));
  await page.goto(pathToFileURL(file).href);
  context.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** The line over the chart of a policy, with the pointer at fractions of its width and height. */
async function readout(page, section, policy, x, y = 0.5) {
  const figure = page.locator(`#${section} figure`).nth(policy);
  const { width, height } = await figure.locator(".u-over").boundingBox();
  await figure.locator(".u-over").hover({ position: { x: x * width, y: y * height } });
  return figure.locator(".readout").textContent();
}

/** Whether every chart of a section has some of a colour. */
const painted = (page, section, colour) =>
  page.$$eval(
    `#${section} canvas`,
    (canvases, rgb) =>
      canvases.length > 0 &&
      canvases.every((canvas) => {
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return data.some(
          (_, at) => at % 4 === 0 && rgb.every((part, i) => Math.abs(data[at + i] - part) < 4),
        );
      }),
    colour,
  );

const twoUsers = `user,runtime\n${"ann,1\n".repeat(100)}${"bob,1\n".repeat(100)}`;

test("the charts show what happened", async (context) => {
  const page = await open(context, twoUsers, ["-j", "1"]);
  assert.equal(await readout(page, "timeline", 0, 0.25, 0.75), "bob at 49.7s: 0% running, 100 waiting");
  assert.equal(await readout(page, "usage", 0, 0.75), "at 2.5m: 100%bob 100%");
  assert.match(await readout(page, "queue", 0, 0.75), /^at 2.5m: (49(\.\d)?)bob \1$/);
  assert.equal(await readout(page, "share", 0, 0.25), "49.7s:received 100%entitled to 50%");
  assert.match(await readout(page, "share", 1, 0.25), /^49.7s:received (49|50|51)%entitled to 50%$/);
  assert.equal(await readout(page, "waits", 1, 0.5), "50%:fifo 49sfair 1.63m");

  await page.getByRole("button", { name: "bob" }).click();
  assert.equal(await readout(page, "share", 0, 0.25), "49.7s:received 0%entitled to 50%");
  assert.match(await page.locator("tr.chosen").innerText(), /^bob\t100\t2.49m\t1.67m −33%/);
});

test("it follows light and dark, and fits a phone", async (context) => {
  const page = await open(context, twoUsers, ["-j", "1"], { colorScheme: "light" });
  for (const [colorScheme, paper, blue] of [
    ["light", "rgb(255, 255, 255)", [0x21, 0x66, 0xc4]],
    ["dark", "rgb(19, 23, 31)", [0x62, 0xa0, 0xf5]],
  ]) {
    await page.emulateMedia({ colorScheme });
    await page.evaluate(
      () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
    );
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), paper);
    for (const section of ["timeline", "usage", "queue", "share", "waits"]) {
      assert.ok(await painted(page, section, blue), `${section} in ${colorScheme}`);
    }
  }
  await page.setViewportSize({ width: 375, height: 700 });
  await page.waitForFunction(() =>
    [...document.querySelectorAll("canvas")].every((each) => each.clientWidth < 375),
  );
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);
});

test("users' names stay text", async (context) => {
  const names = ["</script><b>", "=1+1", "<!--<script>", "<img src=x onerror=console.log(1)>", "__proto__"];
  const page = await open(context, `user,runtime\n${names.map((name) => `${name},1\n`).join("")}`, [
    "-j",
    "1",
  ]);
  assert.deepEqual(await page.locator("#users tbody button").allTextContents(), names);
  assert.deepEqual(await page.locator("#user option").allTextContents(), names);
  assert.match(await readout(page, "timeline", 0, 0.1, 0.1), /^<\/script><b> at/);
  assert.equal(await page.locator("b, img").count(), 0);
});

test("a million jobs of over a thousand users make a small page, in which any can be found", async (context) => {
  const runtime = 'runtime = { distribution = "exponential", mean = "1m" }';
  const trace = `[user.u]\ncopies = 1000\njobs = 1000\nevery = "1000s"\n${runtime}\n[user.tiny]\ncopies = 5\njobs = 1\nruntime = 1`;
  const page = await open(context, trace, ["-j", "61"]);
  assert.ok(statSync(join(folder, "page.html")).size < 10e6);
  assert.match(
    await page.locator("#about").innerText(),
    /^1,000,005 jobs of 1,005 users; the 5 with the least/,
  );
  assert.ok((await page.locator("*").count()) < 4000);

  await page.getByLabel("Next users").click();
  assert.match(await page.locator("#pager").innerText(), /21 to 40 of 1,001/);
  await page.getByLabel("Find a user").fill("u-99");
  await page.getByRole("button", { name: "user", exact: true }).click();
  assert.deepEqual((await page.locator("#users tbody button").allTextContents()).slice(0, 2), [
    "u-99",
    "u-990",
  ]);
  await page.getByRole("button", { name: "u-990" }).click();
  assert.match(await readout(page, "share", 1, 0.5), /received [\d.]+%entitled to [\d.]+%/);
});

test("a trace in which nothing waits or takes time still draws", async (context) => {
  const page = await open(context, "user,runtime\nann,0\n", ["--limit", "cpus=1"]);
  assert.equal(await page.locator("canvas").count(), 10);
});
