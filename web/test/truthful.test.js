// The dashboard stays true when things change under it: the queue, the network, the policy or the viewer.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { asOnATerminal } from "../dashboard/terminal.js";
import { browser, folder } from "./browser.js";
import { press, serve, shows, times } from "./queue.js";

const isEmpty = (page, where) =>
  page.waitForFunction((each) => !document.querySelector(each).textContent, where);
const lease = async (asWorker, takes) =>
  (await asWorker("lease", { wait: 30, duration: 600, takes })).jobs[0].lease;

test("a flood under fifo is never called fair", async (context) => {
  const { open, submit, asWorker } = await serve(context, "-j0", "--policy=fifo");
  submit(times(40, { user: "ann", command: "true" })); // what she had with no rival is no excuse
  const { jobs } = await asWorker("lease", { wait: 30, max: 40 });
  await asWorker("complete", { leases: jobs.map((job) => job.lease) });
  submit([...times(50, "flood"), "ann", "bob"].map((user) => ({ user, command: "true" })));
  let held = await lease(asWorker, "commands");
  const page = await open();
  await shows(page, "#sharing", /^Too early to tell.*bob (is waiting, and has had nothing yet|has had 0%)/);
  const seen = await page.evaluateHandle(() => {
    const texts = [];
    const box = document.getElementById("sharing");
    const all = { subtree: true, childList: true, characterData: true };
    new MutationObserver(() => texts.push(box.textContent)).observe(box, all);
    return texts;
  });
  for (let done = 0; done < 14; ++done) {
    await asWorker("complete", { leases: [held] });
    held = await lease(asWorker, "commands");
    if (done === 1) await shows(page, "#sharing", /^Too early to tell.*ann (is waiting|has had 0%)/);
  }
  await shows(page, "#sharing", /^Noann has had 0%/);
  assert.ok((await seen.jsonValue()).every((text) => !text.startsWith("Yes")));
});

test("users who take turns are called fair", async (context) => {
  const { open, submit } = await serve(context, "-j1");
  submit(["ann", "bob"].flatMap((user) => times(2000, { user, command: "sleep 0.05" })));
  await shows(await open(), "#sharing", /^Yes/);
});

test("the latest failure comes first, and each attempt has its log and its address", async (context) => {
  const { open, submit, run, url } = await serve(context, "-j1");
  submit(times(5, { user: "ann", command: "echo try $FAIRFEED_ATTEMPT; false" }));
  assert.throws(() => run(["wait", "--user=ann"]));
  const page = await open();
  await shows(page, "#failures li:first-child", "job 5 ");
  await page.goto(`${url}/#jobs?state=queued&user=bob&search=1`);
  await press(page, "1");
  await press(page, "Retry");
  await shows(page, "#job-log", "try 2");
  await shows(page, "#job-facts", /failed.*attempt 2/);
  await isEmpty(page, "#job .said");

  await page.getByLabel("Attempt").selectOption("1");
  await shows(page, "#job-log", "try 1");
  assert.match(page.url(), /search=1&job=1&attempt=1$/);
  await page.reload();
  await shows(page, "#job-log", "try 1");
  await press(page, "Close");
  await page.waitForURL(/search=1$/);
  await page.getByRole("link", { name: "Overview" }).click();
  await shows(page, "#failures li:first-child", "job 1 ");
  assert.equal(await page.locator("#failures .verdict.worse").count(), 1);
  await press(page, "job 1");
  await page.goBack();
  await page.locator("#job").waitFor({ state: "hidden" });
});

test("a log is followed at the same pace over a slow network, and a cut is shown in front", async (context) => {
  const { open, run, asWorker, url } = await serve(context, "-j0");
  run(["submit", "--payload=p"]);
  const held = await lease(asWorker, "payloads");
  const page = await open();
  await shows(page, "#viewer", "admin");
  // The pace is counted in the rests that the page asks for, since a clock would measure this machine.
  const rests = await page.evaluateHandle(() => {
    const [asked, plain] = [[], setTimeout];
    window.setTimeout = (work, delay) => asked.push(delay) && plain(work, delay);
    return asked;
  });
  let network = "slow";
  await page.route("**/*", async (route) => {
    await new Promise((resolve) => setTimeout(resolve, 150));
    if (network !== "silent") await (network === "cut" ? route.abort() : route.continue()).catch(() => {});
  });
  await page.goto(`${url}/#jobs?job=1`);
  for (const [offset, line] of [
    [0, "one\n"],
    [4, "two\n"],
    [8, "six\n"],
  ]) {
    await asWorker(`leases/${held}/log?offset=${offset}`, line);
    await shows(page, "#job-log", line.trim());
  }
  assert.ok((await rests.jsonValue()).filter((rest) => rest <= 1000).length >= 2);

  network = "cut";
  await shows(page, "#job .trouble", "This may be out of date: the server does not answer");
  network = "slow";
  await isEmpty(page, "#job .trouble");
  network = "silent";
  await shows(page, "#job .trouble", "the server is not answering");
});

test("a log reads as it would on a terminal", () => {
  for (const [printed, shown] of [
    [" 10%|#  |\r 50%|## |\r100%|###|\ndone\r\n", "100%|###|\ndone\n"],
    ["\x1b[?25la long line\r\x1b[Kshort\x1b[?25h", "short"],
    ["a: 1\nb: 1\n\x1b[2Aa: 2\n\x1b[2K\x1b[1Gb: 2\n", "a: 2\nb: 2\n"],
    ["\x1b]0;title\x07\x1b]8;;file:///x\x1b\\link\x1b]8;;\x1b\\ \x1b(B\x1b[1;31mred\x1b[m", "link red"],
    ["wait |\b/\b-\x07 unfinished \x1b[3", "wait - unfinished "],
    ["\x1b[999999999Cx\x00", `${" ".repeat(500)}x\ufffd`],
  ])
    assert.equal(asOnATerminal(printed), shown);
});

test("a draft outlasts a reload, a share set by hand is said to win, and the name is true", async (context) => {
  const { open, submit, run, status, url } = await serve(context, "-j0", "--policy=fair");
  submit([{ user: "ann", command: "true" }]);
  run(["share", "ann", "3"]);
  const page = await open();
  await page.getByRole("link", { name: "Policy" }).click();
  await shows(page, "#editing", "fair is in force");
  const text = 'node.users = { order = "fair_share", by = "user", shares = { ann = 5 } }';
  await page.fill("#policy-text", text);
  await page.reload();
  await shows(page, "#editing", "your draft");
  assert.equal(await page.inputValue("#policy-text"), text);

  await page.getByRole("button", { name: "Apply" }).dblclick();
  await shows(page, "#policy-said", "but for the shares that were set by hand");
  await shows(
    page,
    "#set-shares",
    "The share of ann is 3. It was set by hand, which wins over the policy's 5.",
  );
  await shows(page, "#standing", /policy custom$/);
  writeFileSync(join(folder, "five.toml"), `${text}\n`);
  assert.match(
    JSON.parse(run(["policy", "apply", join(folder, "five.toml"), "--json"])).warning,
    /"ann" stays 3/,
  );
  await isEmpty(page, "#policy-said");
  await press(page, "Unset");
  await isEmpty(page, "#set-shares");
  assert.equal(status().users[0].share, 5);
  await page.goto(`${url}/#policy`);
  await page.reload();
  await shows(page, "#editing", "five.toml is in force. Edit it");
});

test("each tab keeps its own viewer, and a used link says so", async (context) => {
  const { open, submit, run, url } = await serve(context, "-j0");
  submit(["ann", "bob"].map((user) => ({ user, command: `of ${user}` })));
  const linkOf = (user) =>
    run(
      ["dashboard", "--server", url, "--token-file=-"],
      run(["token", "create", "--role=user", `--user=${user}`]),
    );
  const [links, profile, tabs] = [{ ann: linkOf("ann"), bob: linkOf("bob") }, await browser.newContext(), {}];
  for (const user of ["ann", "bob"])
    await shows((tabs[user] = await open(links[user], profile)), "#viewer", user);
  await tabs.ann.reload();
  for (const [user, page] of Object.entries(tabs)) {
    await page.bringToFront();
    await page.getByRole("link", { name: "Jobs" }).click();
    await shows(page, "#jobs tbody", `of ${user}`);
    await shows(page, "#viewer", user);
  }
  await shows(await open(links.ann, profile), "#notice", /used already.* still signed in as bob/);
  await shows(await open(links.ann), "#notice", /used already, or has expired\.$/);

  const outside = await open(`${url}/#jobs?job=2`);
  await outside.locator("#outside").waitFor();
  await outside.goto(linkOf("bob"));
  await shows(outside, "#job-facts", "of bob");

  await tabs.ann.goto(linkOf("cy"));
  await shows(tabs.ann, "#viewer", "cy");
  assert.doesNotMatch(await tabs.ann.textContent("body"), /of ann/);
});

test("a double click pauses once, and the tree shows paused users and all its columns", async (context) => {
  const { open, submit, run, status } = await serve(context, "-j0");
  const [long, other] = ["1", "2"].map((mark) => `${"w".repeat(70)}${mark}${"w".repeat(70)}`);
  submit([long, other, "ann"].map((user) => ({ user, command: "true" })));
  const page = await open();
  await shows(page, "#waiting", /www1w.*www2w/);
  const pause = page.locator("#viewer button").first();
  await pause.click();
  await shows(page, "#viewer", "Resume the queue");
  await pause.dispatchEvent("click", { detail: 2 });
  await page.locator("#users").getByRole("button", { name: "ann" }).click();
  await press(page, "Pause");
  await shows(page, "#user .said", "No more of their jobs start");
  assert.equal(status().paused, true);
  run(["resume", "--user=ann"]);
  await isEmpty(page, "#user .said");
  await press(page, "Close");

  run(["pause", "--user=ann"]);
  await page.getByRole("link", { name: "Policy" }).click();
  await shows(page, "#tree tr", /^ann.*paused/);
  await shows(page, "#tree tr", /www2w/);
  assert.ok(await page.$eval("#tree", (box) => box.scrollWidth <= box.clientWidth));
});

test("the machines show who holds each GPU, and the schedules when they next run", async (context) => {
  const { open, submit, run, url } = await serve(context, "-j4", "--has=gpus=4", "--name=alpha");
  submit([{ user: "ann", command: "sleep 30", gpus: 2 }]);
  submit([
    { user: "bob", command: "sleep 30", gpus: 1 },
    { user: "cy", command: "sleep 30" },
  ]);
  run(["schedule", "add", "<b>nightly</b>", "--cron", "0 3 * * *", "--", "echo", "hello"]);
  const page = await open();
  await page.getByRole("link", { name: "Machines" }).click();
  await shows(
    page,
    "#machines tr",
    /^alphabusy3 of 4.*GPU 0: ann, job 1.*GPU 1: ann, job 1.*GPU 2: bob, job 2.*GPU 3: freecy 1 job$/,
  );
  await page.getByRole("link", { name: "Schedules" }).click();
  await shows(page, "#schedules tr", /<b>nightly<\/b>.*0 3 \* \* \*.*echo hello.*\d:\d\d/);

  const token = run(["token", "create", "--role=user", "--user=bob"]);
  const bobs = await open(run(["dashboard", "--server", url, "--token-file=-"], token));
  await bobs.getByRole("link", { name: "Machines" }).click();
  await shows(bobs, "#machines", "GPU 0: ann, job 1");
  assert.equal(await bobs.getByRole("button", { name: "job 1" }).count(), 0);
  run(["cancel", "1", "2", "3"]);
  await shows(bobs, "#machines", "GPU 0: free");
});
