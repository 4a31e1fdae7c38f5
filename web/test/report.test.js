// The report, in Chromium.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { browser, folder } from "./browser.js";

const inProject = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Runs the last trace that was opened, under fifo and fair unless the flags name policies. */
function simulate(flags) {
  const policies = flags.includes("--policy") ? [] : ["--policy", "fifo", "--policy", "fair"];
  return execFileSync(process.env.FAIRFEED, ["simulate", "trace", ...policies, ...flags], {
    cwd: folder,
    encoding: "utf8",
    stdio: "pipe",
  });
}

/** The page of a trace. The test fails if it logs an error or asks for anything. */
async function open(context, trace, flags, options = {}) {
  const file = join(folder, "page.html");
  writeFileSync(join(folder, "trace"), trace);
  simulate(["--report", "page.html", ...flags]);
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
  await figure.evaluate((each) => each.scrollIntoView({ block: "center" }));
  const { width, height } = await figure.locator(".u-over").boundingBox();
  await figure.locator(".u-over").hover({ position: { x: x * width, y: y * height } });
  return figure.locator(".readout").textContent();
}

/** Drags over the first chart of a section, between fractions of its width, and waits for the page to follow. */
async function drag(page, section, from, to) {
  const chart = page.locator(`#${section} .u-over`).first();
  await chart.evaluate((each) => each.scrollIntoView({ block: "center" }));
  const [{ x, y, width }, before] = [await chart.boundingBox(), page.url()];
  await page.mouse.move(x + from * width, y + 10);
  await page.mouse.down();
  await page.mouse.move(x + to * width, y + 10, { steps: 3 });
  await page.mouse.up();
  await page.waitForURL((url) => url.href !== before);
}

const rowsOf = (page, where) =>
  page.$$eval(`${where} tbody tr`, (rows) =>
    rows.map(({ cells }) => [...cells].map((cell) => cell.textContent)),
  );

const isInFirstScreen = (page, text) =>
  page
    .getByText(text)
    .first()
    .evaluate((found) => scrollY === 0 && found.getBoundingClientRect().bottom < innerHeight);

/** Seeded jobs of 12 users, of whom the first has most of the work, over about a day from 1 March 2026. */
function mixedTrace() {
  let state = 7;
  const below = (bound) => (state = (state * 48271) % 2147483647) % bound;
  let time = Date.UTC(2026, 2, 1);
  const rows = Array.from({ length: 900 }, () => {
    const user = below(3) === 0 ? 0 : below(12);
    time += 1000 * below(200);
    return `u${user},${new Date(time).toISOString()},${1 + below(user === 0 ? 900 : 100)}\n`;
  });
  return `user,arrival,runtime\n${rows.join("")}`;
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
  assert.match(
    await readout(page, "timeline", 0, 0.25, 0.75),
    /^bob at (49|50)\.\ds: 0% running, 100 waiting$/,
  );
  assert.match(await readout(page, "usage", 0, 0.75), /^2m(29|30)\.\ds: 100%bob 100%$/);
  assert.match(await readout(page, "queue", 0, 0.75), /^2m(29|30)\.\ds: (49(\.\d)?), at most (49|50)bob \2$/);
  assert.match(await readout(page, "share", 0, 0.25), /s:received 100%entitled to 50%$/);
  assert.match(await readout(page, "share", 1, 0.25), /s:received (49|50|51)(\.\d)?%entitled to 50%$/);
  assert.equal(await readout(page, "waits", 1, 0.5), "50%:fifo 49.0sfair 1m38s");
  assert.match(await page.innerText("#about"), /^200 jobs of 2 users\. The machine: 1 job at once\.$/);
  assert.match(await page.innerText("#command"), /--policy fifo --policy fair --report page.html -j 1$/);

  await page.locator("#users").getByRole("button", { name: "bob" }).click();
  assert.match(await readout(page, "share", 0, 0.25), /s:received 0%entitled to 50%$/);
  assert.match(await page.locator("#users tr.chosen").innerText(), /^bob\t100\t2m30s\t1m40s −33%/);
});

test("the first screen says who gains and who pays, as the terminal does", async (context) => {
  const page = await open(context, mixedTrace(), ["-j", "2"], { viewport: { width: 1280, height: 720 } });
  const printed = simulate(["-j", "2"]);
  assert.equal(
    await page.innerText("#verdicts h2"),
    "Against fifo, fair is better for the 11 light users, and worse for the 1 heavy user.",
  );
  assert.deepEqual(
    await page.locator("#verdicts li").allTextContents(),
    printed.match(/(gains|pays) in .*/g).map((line) => line.replaceAll('"', "")),
  );
  const [light, mean, p99, finished] = [await rowsOf(page, "#summary > :first-child"), 1, 2, 6];
  const asPrinted = (cell) => cell.replace(/ (.*)/, " ($1)").replace("−", "-");
  assert.ok(printed.replace(/ +/g, " ").includes(`\n${light[1].map(asPrinted).join(" ")}\n`), printed);
  for (const cells of await rowsOf(page, "#summary > :last-child")) {
    const line = printed
      .split("\n")
      .find((each) => each.startsWith(`${cells[0]} `))
      .split(/ +/);
    const figures = [finished, finished - 1, mean, p99, p99 + 1, 7, 8, 9].map(
      (at) => cells[at].split(" ")[0],
    );
    assert.deepEqual(figures, line.slice(2));
  }
  for (const text of ["11 light", "1 heavy", "gains", "pays", "fairness"])
    assert.ok(await isInFirstScreen(page, text), text);
});

test("two lanes win for the user with fast queries, and the policies share their units", async (context) => {
  const [pool, lanes] = ["database/pool", "policies/lanes"].map((name) => inProject(`examples/${name}.toml`));
  const trace = readFileSync(inProject("examples/database/fast-slow.csv"));
  const page = await open(context, trace, ["--policy", pool, "--policy", lanes]);
  assert.equal(
    await page.innerText("#verdicts h2"),
    "Against pool, lanes is better for user1, and worse for user2.",
  );
  assert.deepEqual((await rowsOf(page, "#users"))[1].slice(0, 10), [
    ..."user1,10,77ms,86ms +12%,221ms,145ms −34%,43.3/s,64.5/s +49%,231ms,155ms".split(","),
  ]);
  assert.ok(await isInFirstScreen(page, "155ms"));
  assert.deepEqual(await page.locator("#usage h3").allTextContents(), [
    "pool: jobs running",
    "lanes: jobs running",
  ]);
});

test("a drag zooms every chart and table to its dates, and the address keeps the view", async (context) => {
  const page = await open(context, mixedTrace(), ["-j", "2", "--jobs-out", "jobs.csv"]);
  const whole = await rowsOf(page, "#users");
  await page.locator("#users").getByRole("button", { name: "u7", exact: true }).click();
  await drag(page, "timeline", 0.3, 0.55);
  const query = new URLSearchParams(new URL(page.url()).hash.slice(1));
  assert.equal(query.get("user"), "u7");
  const waits = readFileSync(join(folder, "jobs.csv"), "utf8")
    .split("\n")
    .map((line) => line.split(","))
    .filter(([policy, , user]) => policy === "fifo" && user === "u7")
    .filter(([, , , arrival]) => Number(arrival) >= query.get("from") && Number(arrival) < query.get("to"))
    .map(([, , , arrival, start]) => start - arrival);
  const mean = Math.round(waits.reduce((a, b) => a + b) / waits.length);
  const meanText = `${Math.floor(mean / 60)}m${String(mean % 60).padStart(2, "0")}s`;

  for (const step of ["dragged", "reloaded"]) {
    assert.match(await page.innerText("#range"), /^2026-03-01 07:\d\d to 2026-03-01 1[34]:\d\d UTC/, step);
    assert.ok(
      (await page.innerText("#users .chosen")).startsWith(`u7\t${waits.length}\t${meanText}\t`),
      step,
    );
    for (const section of ["usage", "queue", "timeline", "share"])
      assert.match(await readout(page, section, 1, 0.01), /2026-03-01 (07:5|08:0)\d/, section);
    for (const legend of await page.locator(".legend").allTextContents()) assert.match(legend, /^u7 u0 /);
    assert.equal(await page.innerText("#share-user"), "u7");
    assert.equal(await page.locator("#waits h3").nth(1).innerText(), "u7");
    await page.reload();
  }

  // The page's own arithmetic, over every job, gives the simulator's figures.
  await page.goto(`${page.url().split("#")[0]}#from=0&to=1e9`);
  await page.getByText("The tables are of the 900 jobs").waitFor();
  const exactly = (rows) => rows.map((cells) => cells.slice(0, 10));
  assert.deepEqual(exactly(await rowsOf(page, "#users")), exactly(whole));
  await page.goBack();
  await page.getByRole("button", { name: "Show the whole trace" }).click();
  await page.getByText("Drag the mouse").waitFor();
  assert.deepEqual(await rowsOf(page, "#users"), whole);
});

test("users are ranked by work, a brief peak is shown whole, and a first wait is marked", async (context) => {
  const narrow = Array.from({ length: 9 }, (_, user) => `n${user},0,3000,1\n`).join("");
  const trace = `user,arrival,runtime,cpus\n${narrow}wide,9000,1000,16\n${"burst,900000,1,16\n".repeat(40)}late,900001,1,16\n`;
  const page = await open(context, trace, ["--limit", "cpus=16"]);
  assert.match(await page.locator(".legend").first().innerText(), /^wide n0 /);
  assert.equal(await page.locator("#queue h3").first().innerText(), "fifo: at most 39 waiting");

  const flags = ["-j", "1", "--policy", "fair", "--policy", "fifo"];
  const turned = await open(context, "user,arrival,runtime\nann,0,1h\nann,0,1h\nbob,1h,1\n", flags);
  assert.match(await turned.locator("#users tr", { hasText: "bob" }).innerText(), /^bob\t1\t0\t1h00m from 0/);
  assert.match(simulate(flags), /bob +1 +0 +1h00m \(from 0\)/);
});

test("each of thousands of users can be found, sorted and charted", async (context) => {
  const rows = Array.from({ length: 3000 }, (_, user) => `p${user},${user < 2990 ? 100 : 1}\n`);
  const page = await open(context, `user,runtime\n${rows.join("")}`, ["-j", "1"]);
  await page.locator("#users th button").nth(2).click();
  assert.equal((await rowsOf(page, "#users"))[0][0], "p2999");
  await page.getByLabel("Find a user").fill("p2995");
  await page.locator("#users").getByRole("button", { name: "p2995" }).click();
  assert.match(await page.innerText("#pager"), /2,981 to 3,000 of 3,000/);
  assert.match(await readout(page, "share", 0, 0.5), /received 0%entitled to 0\.0\d+%/);
  assert.match(await readout(page, "waits", 1, 0.5), /^50%:fifo 3d11h/);
  await page.reload();
  assert.deepEqual(
    (await rowsOf(page, "#users")).map(([name]) => name),
    ["p2995"],
  );
});

test("long names are told apart, stay in view on a phone, and are printed with every column", async (context) => {
  const names = ["a", "b"].flatMap((mark) => [
    `${"x".repeat(60)}${mark}`,
    `${"x".repeat(30)}${mark}${"y".repeat(30)}`,
  ]);
  const page = await open(
    context,
    `user,runtime\n${names.map((name) => `${name},1\n`).join("")}`,
    ["-j", "1"],
    {
      viewport: { width: 375, height: 700 },
    },
  );
  assert.equal(new Set(await page.locator("#users tbody button").allTextContents()).size, 4);
  assert.equal(new Set((await page.locator(".legend").first().innerText()).split(" ")).size, 4);
  const leftOfName = await page.$eval("#users", (box) => {
    box.scrollLeft = 1e4;
    return box.scrollLeft > 0 && box.querySelector("tbody td").getBoundingClientRect().left;
  });
  assert.equal(leftOfName, 12);

  await page.setViewportSize({ width: 1400, height: 900 });
  await page.waitForFunction(() => document.querySelector("canvas").clientWidth > 500);
  await page.evaluate(() => dispatchEvent(new Event("beforeprint")));
  await page.emulateMedia({ media: "print", colorScheme: "dark" });
  const overflowing = await page.evaluate(() => {
    document.body.style.width = "690px";
    return [...document.querySelectorAll("table, canvas")].filter(
      (each) => each.getBoundingClientRect().right > 690,
    ).length;
  });
  assert.equal(overflowing, 0);
  const style = (where, name) => page.$eval(where, (each, key) => getComputedStyle(each)[key], name);
  assert.equal(await style(".legend .key", "printColorAdjust"), "exact");
  assert.equal(await style("section:has(#usage)", "breakInside"), "avoid");
  assert.equal(await style("body", "backgroundColor"), "rgb(255, 255, 255)");
});

const kth = inProject("../shared/traces/kth-sp2.swf.gz");
test(
  "KTH-SP2 has its largest users and its deepest queue",
  { skip: !existsSync(kth) && "the log is absent" },
  async (context) => {
    const page = await open(context, readFileSync(kth), ["--policy", "easy", "--policy", "balanced"]);
    const lines = await page.locator("#verdicts li").allTextContents();
    assert.doesNotMatch(lines.join(), /from (\S+) to \1,/);
    assert.deepEqual(
      lines.map((line) => line.replaceAll("user ", "")),
      simulate(["--policy", "easy", "--policy", "balanced"])
        .replaceAll('"', "")
        .match(/(gains|pays) in .*/g),
    );
    assert.match(await page.locator(".legend").first().innerText(), /^6 3 /);
    assert.equal(await page.locator("#queue h3").first().innerText(), "easy: at most 121 waiting");
    assert.match(await page.innerText("#range"), /^1996-09-23 /);
  },
);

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
  assert.match(await readout(page, "timeline", 0, 0.1, 0.1), /^<\/script><b> at/);
  assert.equal(await page.locator("b, img").count(), 0);
});

test("a million jobs of over a thousand users make a small page, in which any can be found", async (context) => {
  const runtime = 'runtime = { distribution = "exponential", mean = "1m" }';
  const trace = `[user.u]\ncopies = 1000\njobs = 1000\nevery = "1000s"\n${runtime}\n[user.tiny]\ncopies = 5\njobs = 1\nruntime = 1`;
  const page = await open(context, trace, ["-j", "61"]);
  assert.ok(statSync(join(folder, "page.html")).size < 10e6);
  assert.match(await page.locator("#about").innerText(), /^1,000,005 jobs of 1,005 users\./);
  assert.ok((await page.locator("*").count()) < 4000);

  await page.getByLabel("Next users").click();
  assert.match(await page.locator("#pager").innerText(), /21 to 40 of 1,001/);
  await page.getByLabel("Find a user").fill("u-99");
  await page.getByRole("button", { name: "user", exact: true }).click();
  assert.deepEqual((await page.locator("#users tbody button").allTextContents()).slice(0, 2), [
    "u-99",
    "u-990",
  ]);
  await page.locator("#users").getByRole("button", { name: "u-990" }).click();
  assert.match(await readout(page, "share", 1, 0.5), /received [\d.]+%entitled to [\d.]+%/);
  await page.getByLabel("Find a user").fill("tiny");
  assert.equal((await rowsOf(page, "#users")).length, 5);

  await drag(page, "usage", 0.25, 0.75);
  const query = new URLSearchParams(new URL(page.url()).hash.slice(1));
  const [, jobs] = (await page.innerText("#range")).match(/about ([\d,]+) jobs .*estimated from a sample/);
  assert.ok(Math.abs(jobs.replaceAll(",", "") / (query.get("to") - query.get("from")) - 1) < 0.01, jobs); // one a second
});

test("a trace in which nothing waits or takes time still draws", async (context) => {
  const page = await open(context, "user,runtime\nann,0\n", ["--limit", "cpus=1"]);
  assert.equal(await page.locator("canvas").count(), 10);
});
