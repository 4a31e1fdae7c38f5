#include "cli/trace/study.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <set>
#include <utility>

#include <fmt/chrono.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "core/limits.h"
#include "policy/unused.h"
#include "sim/huge_pages.h"
#include "text/dates.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/say.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

// The JSON key and the phrase for each reason, indexed by workload::Skip.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> skip_reasons{{
    {"job_step", "steps of other jobs"},
    {"never_started", "never started"},
    {"no_runtime", "no run time"},
    {"no_cpus", "no processors"},
    {"no_arrival", "no arrival"},
    {"no_user", "no user"},
    {"too_wide", "wider than the machine"},
    {"repeated", "repeats of earlier records"},
    {"total", "totals of other rows"},
}};

// Parses a --machine flag. The name `jobs` is not a resource, but how many jobs the machine runs at once.
sim::MachineSpec parse_machine(const std::string& flag) {
  std::vector<std::string> pairs{""};
  for (const char c : flag) c == ',' ? pairs.emplace_back() : pairs.back() += c;
  sim::MachineSpec machine;
  for (const auto& [name, amount] : parse_amounts("--machine", pairs)) {
    if (name != "jobs") {
      machine.has.set(name, amount);
    } else if (amount >= 1 && amount <= limits::max_slots_of_a_worker && amount == std::floor(amount)) {
      machine.slots = static_cast<std::size_t>(amount);
    } else {
      refuse_flag("--machine", flag, "jobs must be a whole number from 1 to 1,000,000");
    }
  }
  return machine;
}

// Returns the time in the trace that a flag names. A bare number is refused, since it could be either form.
core::Duration time_flag(std::string_view flag, const std::string& value, const workload::Trace& trace) {
  constexpr std::string_view forms =
      "write a date like 2027-01-31, or a time from the trace's start like 30d";
  const bool is_date = text::looks_like_date(value);
  if (is_date && !trace.origin)
    refuse_flag(flag, value, "this trace has no dates, so give a time from its start, like 30d");
  if (value != "0" && value.find_first_not_of("0123456789.") == std::string::npos)
    refuse_flag(flag, value, forms);
  try {
    const std::chrono::duration<double> time =
        is_date ? text::parse_date(value) : text::parse_duration(value);
    if (time > limits::max_arrival) refuse_flag(flag, value, forms);
    return std::chrono::round<core::Duration>(time) -
           (is_date ? trace.origin : std::nullopt).value_or(core::Duration{});
  } catch (const std::invalid_argument&) {
    refuse_flag(flag, value, forms);
  }
}

void cut_to_period(workload::Trace& trace, const TraceFlags& flags) {
  if (trace.jobs.empty()) return;
  const core::Duration last = std::ranges::max(trace.jobs, {}, &workload::Trace::Job::arrival).arrival;
  const std::string start =
      trace.origin ? fmt::format(" from {:%F %R} UTC",
                                 fmt::gmtime(std::chrono::floor<std::chrono::seconds>(*trace.origin).count()))
                   : "";
  workload::cut(trace, flags.from ? time_flag("--from", *flags.from, trace) : core::Duration::min(),
                flags.to ? time_flag("--to", *flags.to, trace) : core::Duration::max());
  if (!trace.jobs.empty()) return;
  refuse_flag(flags.from ? "--from" : "--to", flags.from.value_or(flags.to.value_or("")),
              fmt::format("no job arrives in that period; the arrivals span {}{}",
                          text::format_duration(last), start));
}

workload::Trace load_trace(const TraceFlags& flags, std::span<const policy::Spec> policies,
                           std::span<const sim::MachineSpec> machines, bool keep_ids, Progress& progress) {
  std::set<std::string> labels{"cpus"};  // always kept, since an SWF log may set a limit on CPUs
  for (const policy::Spec& spec : policies) {
    labels.merge(spec.columns());
    if (spec.learns_runtimes()) labels.insert({"batch", "handler"});
    if (spec.learns_runtimes() && flags.ignore_estimates) labels.insert("timeout");
  }
  for (const sim::MachineSpec& machine : machines) {
    for (const auto& [name, amount] : machine.has) labels.insert(name);
  }
  workload::TraceFile file{.labels = {labels.begin(), labels.end()},
                           .columns = parse_columns(flags.columns),
                           .keep_ids = keep_ids};
  for (const auto& [ours, column] : file.columns) {
    if (labels.contains(ours) || workload::is_part_of_every_job(ours) || ours == "start" || ours == "end")
      continue;
    text::say(fmt::format("fairfeed: warning: --column names {}, which nothing reads; check the spelling",
                          text::quote(ours)));
  }

  Input input{flags.trace, &progress.signals()};
  std::error_code no_size;
  const auto size = static_cast<double>(std::filesystem::file_size(flags.trace, no_size));
  double bytes = 0;
  file.name = input.name();
  file.read = [&](std::span<char> buffer) {
    const std::size_t count = input.read(buffer);
    bytes += static_cast<double>(count);
    return count;
  };
  file.progress = [&](std::size_t jobs) {
    progress.show("reading", jobs, no_size || bytes >= size ? std::nullopt : std::optional{bytes / size});
  };
  workload::Trace trace = workload::read_trace(file);
  progress.erase();
  for (const std::string& notice : trace.notices) text::say("fairfeed: " + notice);
  if (flags.from || flags.to) cut_to_period(trace, flags);
  return trace;
}

}  // namespace

std::map<std::string, workload::Column> parse_columns(const std::vector<std::string>& flags) {
  constexpr std::array<std::string_view, 11> units{"us", "ms", "s", "m", "h", "d", "K", "M", "G", "T", "P"};
  std::map<std::string, workload::Column> columns;
  for (const std::string& flag : flags) {
    const std::size_t equals = flag.find('=');
    const std::string ours = text::folded(flag.substr(0, equals));
    if (equals == std::string::npos || ours.empty())
      refuse_flag("--column", flag, "write OURS=THEIRS, like --column user=groupId");
    std::string theirs = flag.substr(equals + 1);
    std::string unit;
    if (const std::size_t colon = theirs.rfind(':');
        colon != std::string::npos && std::ranges::find(units, theirs.substr(colon + 1)) != units.end()) {
      unit = theirs.substr(colon + 1);
      theirs.erase(colon);
    }
    if (text::folded(theirs).empty() && (ours == "user" || ours == "runtime"))
      refuse_flag("--column", flag, "every job needs this, so name a column");
    if (!columns.try_emplace(ours, workload::Column{text::folded(theirs), unit}).second)
      refuse_flag("--column", flag, "this has a column already");
  }
  return columns;
}

// --share is never an error here, as it also sets the users' entitlements.
std::vector<policy::Spec> adjusted(std::vector<policy::Spec> policies, const TraceFlags& given) {
  const PolicyFlags& flags = given.policy;
  const bool any_fair_share = std::ranges::any_of(policies, has_fair_share);
  for (policy::Spec& spec : policies) {
    PolicyFlags own{.limits = flags.limits};
    if (gives_users_shares(spec)) own.shares = flags.shares;
    if (has_fair_share(spec) || !any_fair_share) {
      own.backfill = flags.backfill;
      own.burst = flags.burst;
      own.charge = flags.charge;
    }
    spec = PolicyOptions{std::move(spec), own}.spec;
    warn_of_bounds(spec);
    if (given.preempt) spec.preemption.restart_cost = duration_flag("--preempt", *given.preempt);
  }
  return policies;
}

std::size_t workers_of(const TraceFlags& flags) {
  return flags.workers
             ? static_cast<std::size_t>(whole_flag("-j", *flags.workers, 1, limits::max_simulated_jobs))
             : 0;
}

Study::Study(const TraceFlags& flags, std::vector<policy::Spec> policies, bool keep_ids, Progress& progress)
    : shares_(parse_shares(flags.policy.shares)),
      limits_(parse_limits(flags.policy.limits)),
      policies_(adjusted(std::move(policies), flags)) {
  for (const std::string& machine : flags.machines) conditions_.machines.push_back(parse_machine(machine));
  conditions_.workers = workers_of(flags);
  conditions_.preempts = flags.preempt.has_value();
  conditions_.ignores_estimates = flags.ignore_estimates;
  trace_ = load_trace(flags, policies_, conditions_.machines, keep_ids, progress);
  fit_to_machine();
  for (std::size_t user = 0; user < trace_.users.size(); ++user) {
    const auto given = shares_.extract(std::string{trace_.users[user]});
    conditions_.shares.emplace_back(given ? given.mapped() : 1);
  }
}

// Limits each policy to the log's number of CPUs, or keeps its own lower limit. --limit cpus and --machine
// override both.
void Study::fit_to_machine() {
  if (limits_.contains("cpus") || !conditions_.machines.empty()) return;
  for (policy::Spec& spec : policies_) {
    Resources& limit = spec.nodes.at(spec.root).limit.capacity;
    if (const std::optional<double> cpus = trace_.machine_cpus) {
      limit.set("cpus", limit.contains("cpus") ? std::min(limit["cpus"], *cpus) : *cpus);
    } else if (trace_.needs_machine && !trace_.jobs.empty() && conditions_.workers == 0 &&
               !spec.has_gates()) {
      throw text::InputError(
          fmt::format("{}:1: this log has no MaxProcs; give the size of the machine, like --limit cpus=128",
                      text::printable(trace_.file)));
    }
  }
}

std::vector<sim::Job> Study::jobs_for(std::span<const Replay> replays) {
  std::vector<sim::Job> jobs;
  sim::reserve_on_huge_pages(jobs, trace_.jobs.size());
  for (std::uint32_t source = 0; source < trace_.jobs.size(); ++source) {
    const workload::Trace::Job& job = trace_.jobs[source];
    const workload::Trace::Kind& kind = trace_.kinds[job.kind];
    const auto refusing =
        std::ranges::find_if(replays, [&](const Replay& replay) { return !replay.fits(job.kind); });
    if (refusing == replays.end()) {
      jobs.push_back({job.arrival, job.runtime, kind.user, source});
      continue;
    }
    trace_.skipped[workload::Skip::too_wide].add(kind.first_line);
    if (why_unfit_.empty()) why_unfit_ = refusing->why_unfit();
  }
  if (jobs.empty()) {
    std::string message = text::printable(trace_.file) + ":1: there is no job to simulate";
    for (const report::Remark& remark : remarks()) message += "\n" + remark.text;
    throw text::InputError(message);
  }
  warn(replays);
  sim::sort_by_arrival(jobs);
  return jobs;
}

void Study::warn(std::span<const Replay> replays) const {
  const auto is_in_the_trace = [&](const std::string& label) {
    std::uint32_t kind = 0;
    while (kind < trace_.kinds.size() && trace_.label(kind, label).empty()) ++kind;
    return kind < trace_.kinds.size();
  };
  std::set<std::string> warnings;
  for (const sim::MachineSpec& machine : conditions_.machines) {
    for (const auto& [name, amount] : machine.has) {
      if (is_in_the_trace(name)) continue;
      warnings.insert(fmt::format(
          "fairfeed: warning: the trace has no {}, so no job needs any of a machine's", text::quote(name)));
    }
  }
  for (const auto& [name, amount] : limits_) {
    const auto has_demand = [&, &resource = name](const policy::Spec& spec) {
      return spec.demand[resource] != 1;
    };
    if (is_in_the_trace(name) || std::ranges::any_of(policies_, has_demand)) continue;
    warnings.insert(
        fmt::format("fairfeed: warning: the trace has no {}, so each job needs 1", text::quote(name)));
  }
  for (const auto& [user, share] : shares_) warnings.insert(policy::warning_of_jobless(user));
  for (const Replay& replay : replays) {
    for (std::string& warning : replay.warnings()) warnings.insert(std::move(warning));
  }
  if (conditions_.workers == 0 && conditions_.machines.empty() &&
      std::ranges::none_of(policies_, &policy::Spec::has_gates))
    warnings.insert("fairfeed: warning: nothing limits the jobs, so none waits; give -j N or --limit cpus=N");
  for (const std::string& warning : warnings) text::say(warning);
}

std::vector<report::Remark> Study::remarks() const {
  std::vector<report::Remark> all;
  const auto where = [](const workload::Rows& rows) {
    return fmt::format("{}line {}", rows.count > 1 ? "first at " : "", rows.first_line);
  };
  for (const auto& [reason, rows] : trace_.skipped) {
    const auto& [key, phrase] = skip_reasons.at(static_cast<std::size_t>(reason));
    all.push_back({key, rows.count,
                   fmt::format("skipped {}: {} ({}{})", text::format_count(rows.count, "row"), phrase,
                               where(rows), reason == workload::Skip::too_wide ? ": " + why_unfit_ : ""),
                   true});
  }
  const auto add = [&](std::string_view key, const workload::Rows& rows, std::string_view phrase) {
    if (rows.count == 0) return;
    all.push_back(
        {key, rows.count,
         fmt::format("adjusted {}: {} ({})", text::format_count(rows.count, "job"), phrase, where(rows))});
  };
  add("killed_at_limit", trace_.cut_short, "killed at the time limit");
  add("still_running", trace_.unfinished, "still running, so given the run time so far");
  return all;
}

}  // namespace fairfeed::cli
