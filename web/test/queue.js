// A real server, and pages that are signed in to it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { browser, folder } from "./browser.js";

/** A queue, its server, and `open`, which signs a page in, with options or in a browser's context. The test fails if a page throws or calls elsewhere. */
export async function serve(context, ...flags) {
  const env = { ...process.env, FAIRFEED_QUEUE: join(mkdtempSync(join(folder, "queue-")), "queue") };
  const server = spawn(process.env.FAIRFEED, ["serve", "--listen=127.0.0.1:0", "--json", ...flags], { env });
  const { url } = JSON.parse(await once(createInterface(server.stdout), "line"));
  const run = (words, input) =>
    execFileSync(process.env.FAIRFEED, words, {
      env,
      input,
      stdio: "pipe",
      maxBuffer: 1e8,
      encoding: "utf8",
    }).trim();
  const [pages, faults] = [[], []];
  context.after(async () => {
    await Promise.all(pages.map((page) => page.close()));
    server.kill("SIGKILL");
    assert.deepEqual(faults, []);
  });
  const open = async (link = run(["dashboard"]), options = {}) => {
    const page = await (options.newPage ? options : browser).newPage(options);
    pages.push(page);
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on(
      "console",
      (message) => message.text().startsWith("Failed to load") || faults.push(message.text()),
    );
    page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
    await page.goto(link);
    return page;
  };
  const submit = (jobs) => run(["submit", "--file=-"], jobs.map((job) => JSON.stringify(job)).join("\n"));
  const status = (...more) => JSON.parse(run(["status", "--json", ...more]));
  let headers;
  const asWorker = async (route, body) => {
    headers ??= { Authorization: `Bearer ${run(["token", "create", "--role=worker"])}` };
    const text = typeof body === "string" ? body : JSON.stringify(body);
    return (await fetch(`${url}/v1/${route}`, { method: "POST", headers, body: text })).json();
  };
  return { server, url, run, open, submit, status, asWorker };
}

export const times = (count, job) => Array.from({ length: count }, () => job);
export const shows = (page, where, text) => page.locator(where).filter({ hasText: text }).first().waitFor();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).first().click();
