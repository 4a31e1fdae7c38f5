// The figures that the tables show, and what each means. `better` is the sign of a change that is plainly good.
import { element } from "./dom.js";
import { count, duration, fixed, rate } from "./format.js";

const leastChange = 0.005;

export const measures = {
  meanWait: {
    title: "mean wait",
    about: "The average time from a job's arrival to its start, plus any delay from being preempted.",
    of: (figures) => figures.mean_wait_s,
    show: duration,
    better: -1,
  },
  medianWait: {
    title: "median wait",
    about: "Half of the jobs waited no longer than this.",
    of: (figures) => figures.median_wait_s,
    show: duration,
    better: -1,
  },
  p99Wait: {
    title: "p99 wait",
    about: "99 jobs in 100 waited no longer than this.",
    of: (figures) => figures.p99_wait_s,
    show: duration,
    better: -1,
  },
  longestWait: {
    title: "longest wait",
    about: "The wait of the unluckiest job.",
    of: (figures) => figures.max_wait_s,
    show: duration,
    better: -1,
  },
  throughput: {
    title: "throughput",
    about: "The number of jobs, divided by the time from the first arrival to the last end.",
    of: (figures) => figures.throughput_per_s,
    show: rate,
    better: 1,
  },
  finished: {
    title: "finished",
    about: "When the last job ended, counted from the trace's start.",
    of: (figures) => figures.finish_s,
    show: duration,
  },
  slowdown: {
    title: "slowdown",
    about:
      "The average of (wait + run time) / run time, where a run counts as at least 10 seconds. It is 1 with no waiting.",
    of: (figures) => figures.mean_bounded_slowdown,
    show: (value) => (value < 999.995 ? fixed(value, 2) : count(value)),
  },
  utilization: {
    title: "utilization",
    about: "How much of the machine's busiest resource was in use, on average.",
    of: (figures) => figures.utilization,
    show: (part) => `${fixed(100 * part, 1)}%`,
  },
  service: {
    title: "service/entitlement",
    about:
      "The work that a user started while others were waiting too, over their fair part of all such work. Below 1, they got less than their share.",
    of: (figures) => (figures.entitlement_s > 0 ? figures.service_s / figures.entitlement_s : -1),
    show: (ratio) => (ratio < 0 ? "-" : fixed(ratio, 2)),
  },
  fairness: {
    title: "fairness",
    about:
      "Jain's index of service/entitlement. It is 1 if every user got their share, and near 0 if one got all.",
    of: (figures) => figures.fairness,
    show: (index) => fixed(index, 3),
  },
};

/** Returns 1 if a measure is better in `after`, -1 if it is worse, and 0 if it is much the same. */
export function trendOf({ of, better = 0 }, before, after) {
  const gap = of(after) - of(before);
  return Math.abs(gap) > Math.max(leastChange * of(before), 1e-12) ? Math.sign(gap) * better : 0;
}

/** The change in a measure, coloured, or nothing if it is neither better nor worse. */
export function changeMark(measure, before, after) {
  const trend = trendOf(measure, before, after);
  if (trend === 0) return [];
  const ratio = measure.of(after) / measure.of(before);
  const points = Math.min(fixed(100 * Math.abs(ratio - 1), 0), ratio > 0 && ratio < 1 ? 99 : Infinity);
  const text =
    ratio === Infinity ? "from 0" : ratio >= 10 ? `×${count(ratio)}` : `${ratio > 1 ? "+" : "−"}${points}%`;
  return [" ", element("small", { className: trend > 0 ? "better" : "worse" }, text)];
}
