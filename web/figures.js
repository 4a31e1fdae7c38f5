// The figures of the jobs that arrive in a range of time, from the lists that src/report/job_sample.cpp writes.
// They are defined as in src/sim/metrics.cpp.

/** Returns the waits at these per cents of the jobs, by the nearest rank. */
export function waitsAt(jobs, percents) {
  const sorted = jobs.toSorted((a, b) => a.wait - b.wait);
  const all = jobs.reduce((sum, { weight }) => sum + weight, 0);
  let [index, below] = [0, 0];
  return percents.map((each) => {
    while (index + 1 < sorted.length && below + sorted[index].weight < (all * each) / 100 - 1e-9)
      below += sorted[index++].weight;
    return sorted[index]?.wait ?? 0;
  });
}

function figuresOf(jobs) {
  let [all, waits, slowdowns, first, finish] = [0, 0, 0, Infinity, 0];
  for (const { arrival, wait, runtime, weight } of jobs) {
    all += weight;
    waits += weight * wait;
    slowdowns += weight * Math.max((wait + runtime) / Math.max(runtime, 10), 1);
    first = Math.min(first, arrival);
    finish = Math.max(finish, arrival + wait + runtime);
  }
  const [median_wait_s, p99_wait_s, max_wait_s] = waitsAt(jobs, [50, 99, 100]);
  return {
    jobs: all,
    finish_s: finish,
    throughput_per_s: finish > first ? all / (finish - first) : 0,
    mean_wait_s: waits / (all || 1),
    median_wait_s,
    p99_wait_s,
    max_wait_s,
    mean_bounded_slowdown: slowdowns / (all || 1),
  };
}

/** A job's `weight` is how many of its user's jobs it stands for. */
export function jobsOf({ arrivals, policies }, policy, user, [from, to]) {
  const [all, ...gaps] = arrivals[user];
  const runtimes = (policy.job_runtimes ?? policies[0].job_runtimes)[user];
  let arrival = 0;
  return gaps
    .map((gap, index) => ({
      arrival: (arrival += gap),
      wait: policy.job_waits[user][index],
      runtime: runtimes[index],
      weight: all / gaps.length,
    }))
    .filter((job) => job.wait !== null && job.arrival >= from && job.arrival < to);
}

export const isSampled = ({ arrivals }) => arrivals.some((own) => own[0] >= own.length);

/** Returns `policy` with its figures for that range. Those that single jobs cannot give are left out. */
export function policyIn(report, policy, range) {
  const byUser = report.users.map((_, user) => jobsOf(report, policy, user, range));
  const classOf = (lists) => ({
    ...figuresOf(lists.flat()),
    users: lists.filter(({ length }) => length > 0).length,
  });
  const due = (kind, user) => (user < report.charted ? policy.bars.total(policy[kind][user]) : 0);
  return {
    ...policy,
    ...figuresOf(byUser.flat()),
    utilization: undefined,
    fairness: undefined,
    heavy: classOf(byUser.slice(0, report.heavy)),
    light: classOf(byUser.slice(report.heavy)),
    users: byUser.map((jobs, user) => ({
      ...figuresOf(jobs),
      service_s: due("service", user),
      entitlement_s: due("entitlement", user),
    })),
    waits: waitsAt(byUser.flat(), report.percents),
    user_waits: [],
  };
}
