// The dashboard of a real server, in Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { browser } from "./browser.js";
import { press, serve, shows, times } from "./queue.js";

test("it says who is short of their share, who waits and why, and what failed", async (context) => {
  const { open, submit } = await serve(context, "-j2");
  submit([{ user: "cat", command: "exit 7" }, ...times(3, { user: "bob", command: "true", gpus: 1 })]);
  submit(times(2000, { user: "ann", command: "sleep 0.05" }));
  const page = await open();
  await shows(page, "#sharing", /^Nobob has had 0% of what was due/);
  await shows(
    page,
    "#waiting",
    /bob, 3 jobs, for up to .*No worker that runs commands and has gpus=1.*job 2/,
  );
  await shows(page, "#failures", /job 1 of cat, .* ago: it exited with 7/);
  assert.equal(new URL(page.url()).hash, "#overview");

  await page.selectOption("#charted", "bob");
  await shows(page, "#charts h3", "bob: service against entitlement");
  const figure = page.locator("#charts figure").nth(1);
  const { width } = await figure.locator(".u-over").boundingBox();
  await figure.locator(".u-over").hover({ position: { x: width - 2, y: 50 } });
  assert.match(await figure.locator(".readout").textContent(), /received 0%entitled to [1-9][\d.]*%/);
  assert.equal(await page.locator("#charts canvas").count(), 4);
});

test("an admin steers jobs and users, by keyboard alone", async (context) => {
  const { open, submit, run, status } = await serve(context, "-j0");
  submit(times(3, { user: "ann", command: "true" }));
  const page = await open();
  const choose = async (name) => {
    await page.getByText(name, { exact: true }).filter({ visible: true }).first().waitFor();
    for (let tabs = 0; (await page.evaluate(() => document.activeElement.textContent)) !== name; ++tabs) {
      assert.ok(tabs < 60, name);
      await page.keyboard.press("Tab");
    }
    await page.keyboard.press("Enter");
  };
  await choose("ann");
  await choose("Pause");
  await shows(page, "#user-facts :focus", "Resume");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  await page.keyboard.type("2.5\n");
  await shows(page, "#user .said", "Their share is 2.5.");
  assert.deepEqual(
    status().users.map(({ paused, share }) => [paused, share]),
    [[true, 2.5]],
  );
  await page.keyboard.press("Escape");

  await choose("Jobs");
  await choose("2");
  await shows(page, "#job-facts", 'The jobs of "ann" are paused');
  await choose("Boost");
  await shows(page, "#job-facts", "priority1");
  await choose("Cancel job");
  await shows(page, "#job-facts", "Job 2 is cancelled.");
  await choose("Retry");
  await shows(page, "#job-facts", "Job 2 is queued.");
  await page.keyboard.press("Escape");
  await choose("Pause the queue");
  await shows(page, "#trouble", "The queue is paused");
  assert.match(run(["why", "1"]), /The queue is paused/);
});

test("a running job's progress and log lines are shown as they come", async (context) => {
  const { open, run, asWorker: post } = await serve(context, "-j0");
  run(["submit", "--payload=p", "--handler=import"]);
  const { lease } = (await post("lease", '{"wait": 30, "duration": 600}')).jobs[0];
  const tell = (fraction, message) =>
    post("heartbeat", JSON.stringify({ leases: [lease], progress: [{ fraction, message }] }));
  await tell(0.25, "<b>rows</b>");
  const page = await open();
  await page.getByRole("link", { name: "Jobs" }).click();
  await shows(page, "#jobs tbody tr", "25% <b>rows</b>");
  await press(page, "1");
  await Promise.all([tell(0.5, "pictures"), post(`leases/${lease}/log`, "a line")]);
  await shows(page, "#job-facts", /50% pictures.*handlerimport/);
  await shows(page, "#job-log", "a line");
  assert.equal(await page.locator("#job-facts progress").evaluate((bar) => bar.value), 0.5);
});

test("the usage view counts each user's GPU-hours, and groups them as asked", async (context) => {
  const { open, submit, run } = await serve(context, "-j2", "--has=gpus=4");
  run(["share", "bob", "1", "--label=team=<b>vision</b>"]);
  submit([
    { user: "ann", command: "sleep 0.2", batch: "b" },
    { user: "bob", command: "sleep 0.2", batch: "b", gpus: 4 },
  ]);
  run(["wait", "1", "2"]);
  const { total } = JSON.parse(run(["usage", "--json"]));
  const page = await open();
  await page.getByRole("link", { name: "Usage" }).click();
  await page.getByLabel("From").fill("2001-01-01");
  await shows(page, "#usage tbody tr:first-child", `bob${Number(total.gpu_hours.toPrecision(3))}`);
  await shows(page, "#usage tbody tr:nth-child(2) td:nth-child(2)", /^0$/);
  await page.selectOption("#usage-filter select", "team");
  await shows(page, "#usage tbody tr:first-child", "<b>vision</b>");
  await page.getByLabel("To", { exact: true }).fill("2001-12-31");
  await shows(page, "#usage tbody tr:first-child", /^total0000--$/);
});

test("a user sees their own jobs, and none of an admin's controls", async (context) => {
  const { open, submit, run, url } = await serve(context, "-j0");
  submit([
    { user: "ann", command: "mine" },
    { user: "bob", command: "secret" },
  ]);
  const token = run(["token", "create", "--role=user", "--user=ann"]);
  const link = run(["dashboard", "--server", url, "--token-file=-"], token);
  const page = await open(link);
  await page.locator("#users").getByRole("button", { name: "bob" }).click();
  await shows(page, "#user-facts", "1 queued");
  assert.deepEqual(await page.locator("#user button:visible, #viewer button").allTextContents(), [
    "Sign out",
    "Close",
  ]);
  await page.goto(`${url}/#jobs`);
  await shows(page, "#jobs", "mine");
  assert.doesNotMatch(await page.textContent("body"), /secret/);
  await page.goto(`${url}/#policy`);
  await shows(page, "#editing", "Only an admin");
  assert.equal(await page.isEditable("#policy-text"), false);

  await (await open(link)).locator("#outside").waitFor();
  await page.reload();
  await shows(page, "#viewer", "ann");
  run(["token", "revoke", "1"]);
  await page.locator("#outside").waitFor();
});

test("a policy is edited, replayed on the queue's history, and applied", async (context) => {
  const { open, submit, run, url } = await serve(context, "-j1", "--policy=fifo");
  submit([
    ...times(30, { user: "flood", command: "sleep 0.01" }),
    ...times(2, { user: "ann", command: "true" }),
  ]);
  run(["wait", "--user=ann"]);
  const page = await open();
  await page.getByRole("link", { name: "Policy" }).click();
  await shows(page, "#editing", "fifo is in force");
  await page.fill("#policy-text", 'node.users = { order = "fairshare", by = "user" }');
  await press(page, "Replay");
  await shows(page, "#policy-said", /policy:1:\d+.*did you mean "fair_share"/s);

  await page.fill("#policy-text", 'node.users = { order = "fair_share", by = "user", limit = { cpus = 5 } }');
  await press(page, "Replay");
  await shows(page, "#replay-about", "32 jobs of 2 users");
  await shows(page, "#replay-users tr:has-text('ann') .better", /−\d\d%/);
  assert.equal(await page.locator("#what-if canvas").count(), 5);
  assert.doesNotMatch(run(["policy", "show"]), /fair_share/);
  run(["policy", "apply", "round-robin"]);
  await press(page, "Apply");
  await shows(page, "#policy-said", "Someone has changed the policy");
  await press(page, "Apply");
  await shows(page, "#tree", /the rootfair_share by user.*0 of 5 cpus/);
  assert.match(run(["policy", "show"]), /cpus = 5/);

  await press(page, "Sign out");
  await page.locator("#outside").waitFor();
  await page.goto(`${url}/#jobs`);
  assert.equal(await page.isVisible("#jobs-view"), false);
});

test("names and logs stay text, at phone width, in light and dark", async (context) => {
  const { open, submit, run, url, server } = await serve(context, "-j1");
  const markup = "<img src=x onerror=alert(1)>";
  const user = `${markup} & co+${"w".repeat(100)}`;
  submit([
    { user, batch: markup, command: `printf '\\033[31m%s\\033[0m\\n\\342\\200\\256é' '${markup}'; false` },
  ]);
  assert.throws(() => run(["wait", "1"]));
  for (const [colorScheme, paper] of Object.entries({
    light: "rgb(255, 255, 255)",
    dark: "rgb(19, 23, 31)",
  })) {
    const page = await open(undefined, { colorScheme, viewport: { width: 360, height: 700 } });
    const fits = async () =>
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 360);
    await page.locator("#charts canvas").first().waitFor();
    await fits();
    await page
      .locator("#users")
      .getByRole("button", { name: markup.slice(0, 12) })
      .click();
    await page.getByRole("link", { name: "Their jobs" }).click();
    await shows(page, "#jobs", markup);
    await fits();
    await press(page, "1");
    await shows(page, "#job-log", markup);
    assert.equal(await page.textContent("#job-log"), `${markup}\n\ufffdé`);
    await page.goto(`${url}/#policy`);
    await shows(page, "#tree", "the root");
    await fits();
    assert.equal(await page.locator("img").count(), 0);
    assert.equal(await page.evaluate(() => getComputedStyle(document.body).backgroundColor), paper);
    if (colorScheme === "light") continue;
    server.kill("SIGKILL");
    await shows(page, "#trouble", "the server does not answer");
  }
});

test("another site cannot frame it or act through it, even with a secret", async (context) => {
  const { run, url, status } = await serve(context, "-j0");
  const token = run(["token", "create", "--role=admin"]);
  const site = createServer((request, response) =>
    response.setHeader("Content-Type", "text/html").end(`<iframe src="${url}/"></iframe>`),
  );
  await once(site.listen(0, "127.0.0.1"), "listening");
  const page = await browser.newPage();
  context.after(() => page.close().then(() => site.close()));
  await page.goto(run(["dashboard"]));
  await shows(page, "#viewer", "admin");
  const elsewhere = `http://127.0.0.1:${site.address().port}/`;
  const call = ([target, options]) =>
    fetch(target, options).then(
      () => "sent",
      () => "blocked",
    );
  assert.equal(await page.evaluate(call, [elsewhere, { mode: "no-cors" }]), "blocked");

  await page.goto(elsewhere);
  assert.equal(await page.frames()[1].locator("nav").count(), 0);
  assert.equal(
    await page.evaluate(call, [
      `${url}/v1/pause`,
      { method: "POST", headers: { Authorization: `Bearer ${token}` } },
    ]),
    "blocked",
  );
  await page.evaluate(call, [`${url}/v1/pause`, { method: "POST", mode: "no-cors", credentials: "include" }]);
  assert.equal(status().paused, false);
});

test("with 100,000 users it draws and fetches a page of them, and finds any", async (context) => {
  const { open, submit, url } = await serve(context, "-j0");
  submit(Array.from({ length: 100_000 }, (_, user) => ({ user: `user${user}`, command: `job${user}` })));
  const page = await open();
  await shows(page, "#user-pager", "1 to 25 of 100,000");
  await page.fill("#user-search", "r76543");
  await shows(page, "#users", /time ?user76543/);
  await page.goto(`${url}/#jobs?search=job88888`);
  await shows(page, "#jobs", "88889user88888");
  await page.goto(`${url}/#policy`);
  await shows(page, "#tree", "and 99,950 more");
  const sizes = await page.evaluate(() =>
    performance.getEntriesByType("resource").map((entry) => entry.decodedBodySize),
  );
  assert.ok(Math.max(...sizes) < 100_000);
  assert.ok((await page.locator("*").count()) < 2000);
});
