// A worker in Node, with no package. Set FAIRFEED_SERVER, and FAIRFEED_TOKEN to a token of the role worker.
// A handler gets the job's arguments, and then an object of its keyword arguments.
const handlers = { add: (a, b) => a + b, shout: async (text) => text.toUpperCase() };

async function post(route, body) {
  const headers = { Authorization: `Bearer ${process.env.FAIRFEED_TOKEN}` };
  const request = { method: "POST", headers, body: JSON.stringify(body) };
  const reply = await fetch(`${process.env.FAIRFEED_SERVER}/v1/${route}`, request).catch(() => null);
  if (reply?.ok) return reply.json();
  if (reply?.status < 500) throw new Error((await reply.json()).message);
  return new Promise((done) => setTimeout(done, 1000)).then(() => post(route, body)); // the server is away
}

for (;;) {
  for (const job of (await post("lease", { handlers: Object.keys(handlers), wait: 30 })).jobs) {
    const leases = [job.lease];
    const heartbeats = setInterval(() => post("heartbeat", { leases }), 5000);
    const run = async ({ args = [], kwargs = {} }) => JSON.stringify(await handlers[job.handler](...args, kwargs));
    await Promise.resolve(job.payload).then(JSON.parse).then(run).then(
      (result) => post("complete", { leases, results: [result] }),
      (error) => post("fail", { leases, reason: String(error).slice(0, 1000) }),
    );
    clearInterval(heartbeats);
  }
}
