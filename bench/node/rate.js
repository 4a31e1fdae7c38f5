// Prints how many empty jobs a second a Node worker finishes, from a backlog of 1,000 users.
//
// usage: node rate.js QUEUE URL JOBS
//
// The time is from when a tenth of the jobs have been handled until the worker has stopped, with every outcome stored.
// Each peer is set up as its own manual advises for throughput.
import assert from "node:assert/strict";
import { Agent, request } from "node:http";
import { Queue, Worker } from "bullmq";
import { Logger, makeWorkerUtils, run } from "graphile-worker";
import { PgBoss } from "pg-boss";

const [name, url] = process.argv.slice(2);
const jobs = Number(process.argv[4]);
const users = 1000;
const batch = 500;
const atOnce = 24;

const allHandled = Promise.withResolvers();
let handled = 0;
let began;

async function handle({ user }) {
  assert.equal(typeof user, "string");
  if (++handled === jobs / 10) began = performance.now();
  if (handled === jobs) allHandled.resolve();
}

async function fill(add) {
  for (let first = 0; first < jobs; first += users)
    await add(Array.from({ length: users }, (_, user) => ({ user: `u${user}` })));
}

const times = (count, start) => Promise.all(Array.from({ length: count }, start));

async function fairfeed(loops, max) {
  const agent = new Agent({ keepAlive: true });
  const headers = { Authorization: `Bearer ${process.env.FAIRFEED_TOKEN}` };
  const { hostname, port } = new URL(url);
  const send = (method, path, body) =>
    new Promise((resolve, reject) => {
      const read = (reply) => {
        let text = "";
        reply.setEncoding("utf8").on("data", (part) => (text += part));
        reply.on("end", () =>
          reply.statusCode === 200 ? resolve(JSON.parse(text)) : reject(new Error(text)),
        );
      };
      request({ hostname, port, path, method, agent, headers }, read)
        .on("error", reject)
        .end(JSON.stringify(body));
    });
  await fill((all) =>
    send("POST", "/v1/jobs", {
      jobs: all.map((data) => ({ user: data.user, payload: JSON.stringify(data) })),
    }),
  );
  await times(loops, async () => {
    let leased = [];
    do {
      const complete = leased.length > 0 ? { leases: leased.map(({ lease }) => lease) } : undefined;
      leased = (await send("POST", "/v1/lease", { max, complete })).jobs;
      for (const { payload } of leased) await handle(JSON.parse(payload));
    } while (leased.length > 0);
  });
  assert.equal((await send("GET", "/v1/status?limit=0")).total.done, jobs);
}

async function graphile(pools, worker) {
  const shared = { connectionString: url, logger: new Logger(() => () => {}) };
  const utilities = await makeWorkerUtils(shared);
  await utilities.migrate();
  await fill((all) => utilities.addJobs(all.map((payload) => ({ identifier: "handle", payload }))));
  await utilities.withPgClient((client) => client.query("ANALYZE graphile_worker._private_jobs"));
  const preset = { worker: { concurrentJobs: atOnce, maxPoolSize: atOnce + 1, ...worker } };
  const runners = await times(pools, () =>
    run({ ...shared, taskList: { handle }, preset, noHandleSignals: true }),
  );
  await allHandled.promise;
  await Promise.all(runners.map((runner) => runner.stop()));
}

async function pgBoss() {
  const boss = await new PgBoss(url).start();
  await boss.createQueue("handle");
  await fill((all) =>
    boss.insert(
      "handle",
      all.map((data) => ({ data })),
    ),
  );
  await boss.getDb().executeSql("ANALYZE pgboss.job");
  const options = {
    batchSize: batch,
    localConcurrency: 2,
    burstWhenBatchFull: true,
    pollingIntervalSeconds: 0.5,
  };
  await boss.work("handle", options, async (all) => {
    for (const { data } of all) await handle(data);
  });
  await allHandled.promise;
  await boss.offWork("handle", { wait: true });
}

async function bullMq() {
  const { hostname: host, port } = new URL(url);
  const connection = { host, port: Number(port) };
  const queue = new Queue("handle", { connection });
  await fill((all) =>
    queue.addBulk(all.map((data) => ({ name: "handle", data, opts: { removeOnComplete: true } }))),
  );
  const worker = new Worker("handle", ({ data }) => handle(data), { connection, concurrency: 300 });
  await allHandled.promise;
  await worker.close();
}

const batching = { localQueue: { size: batch }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
await {
  "fairfeed-batches": () => fairfeed(2, batch),
  "fairfeed-singly": () => fairfeed(atOnce, 1),
  "graphile-batches": () => graphile(2, batching),
  "graphile-singly": () => graphile(1, {}),
  "pg-boss": pgBoss,
  bullmq: bullMq,
}[name]();
assert.equal(handled, jobs);
console.log((0.9 * jobs * 1000) / (performance.now() - began));
process.exit();
