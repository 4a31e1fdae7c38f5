#include "cli/trace/simulate.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "cli/flag.h"
#include "cli/output.h"
#include "cli/trace/history.h"
#include "cli/trace/study.h"
#include "report/csv.h"
#include "report/json.h"
#include "report/page.h"
#include "report/tables.h"
#include "text/input_error.h"

namespace fairfeed::cli {
namespace {

std::vector<std::string> policies_named(const SimulateFlags& flags) {
  if (flags.policies.empty()) return {"fair"};
  for (const std::string& name : flags.policies) {
    if (std::ranges::count(flags.policies, name) > 1) refuse_flag("--policy", name, "this is named twice");
    if (name == "-" && flags.trace == "-")
      refuse_flag("--policy", name, "standard input can be read only once");
  }
  return flags.policies;
}

std::string label_among(const std::vector<std::string>& names, const std::string& name) {
  const auto stem_of = [](const std::string& path) { return std::filesystem::path{path}.stem().string(); };
  return std::ranges::count(names, stem_of(name), stem_of) == 1 ? stem_of(name) : name;
}

void open_output(std::optional<OutputFile>& file, std::string_view flag,
                 const std::optional<std::string>& path, const SimulateFlags& flags) {
  if (!path) return;
  refuse_if_same(flag, *path, flags.trace);
  for (const std::string& policy : flags.policies) refuse_if_same(flag, *path, policy);
  file.emplace(flag, *path);
}

void write_jobs(OutputFile& file, const std::string& policy, const workload::Trace& trace,
                const sim::Schedule& schedule, Progress& progress) {
  std::string rows;
  std::size_t written = 0;
  for (const sim::JobId id : schedule.by_start) {
    const sim::Job& job = schedule.jobs[id];
    report::append_row(
        rows, {policy, trace.ids[job.source], trace.users[job.user], job.arrival, schedule.runs[id].start,
               schedule.finish(id), schedule.machines.empty() ? 0 : schedule.machines[id] + 1});
    if (++written % 4'096 != 0) continue;
    file.write(rows);
    rows.clear();
    progress.show("writing", written,
                  static_cast<double>(written) / static_cast<double>(schedule.jobs.size()));
  }
  file.write(rows);
}

report::Results blank_results(const Study& study) {
  const workload::Trace& trace = study.trace();
  report::Results results{.trace = std::filesystem::path{trace.file}.filename(), .remarks = study.remarks()};
  for (std::size_t user = 0; user < trace.users.size(); ++user) results.users.push_back(trace.users[user]);
  return results;
}

std::vector<Replay> replays_of(const Study& study, std::size_t policies) {
  std::vector<Replay> replays;
  replays.reserve(policies);
  for (std::size_t i = 0; i < policies; ++i) replays.push_back(study.replay(i));
  return replays;
}

// Returns each user's mean work for a job, or nothing if no job waited.
std::vector<double> mean_sizes_in(const sim::Metrics& metrics) {
  std::vector<double> sizes;
  for (const UserFigures& user : metrics.users) {
    if (user.jobs > 0 && metrics.max_wait.count() > 0)
      sizes.push_back(std::chrono::duration<double>{user.service}.count() / static_cast<double>(user.jobs));
  }
  return sizes;
}

void check_files_named(const SimulateFlags& flags) {
  if (flags.trace.empty() && !flags.from_queue)
    throw text::InputError("fairfeed: name a TRACE, or --from-queue DIR; see fairfeed simulate --help");
  if (flags.from_queue && !flags.machines.empty())
    refuse_flag("--machine", flags.machines[0],
                "a queue's history is replayed on its own workers; leave this out");
  if (flags.jobs_out && flags.report) refuse_if_same("--report", *flags.report, *flags.jobs_out);
}

}  // namespace

void simulate(SimulateFlags flags) {
  check_files_named(flags);
  const bool are_named = !flags.policies.empty();
  const std::optional<History> history =
      flags.from_queue ? std::optional<History>{std::in_place, flags} : std::nullopt;
  std::vector<std::string> names = policies_named(flags);
  std::vector<policy::Spec> specs(names.size());
  std::ranges::transform(names, specs.begin(), load_policy);

  if (history) {
    names.insert(names.begin(), "actual");
    specs.insert(specs.begin(), load_policy("fair"));
    for (policy::Spec& spec : specs) spec = history->peak().as_limit_on(std::move(spec));
  }

  Progress progress;
  std::optional<OutputFile> jobs_file;
  std::optional<OutputFile> page_file;
  open_output(jobs_file, "--jobs-out", flags.jobs_out, flags);
  open_output(page_file, "--report", flags.report, flags);

  Study study{flags, std::move(specs), jobs_file.has_value(), progress};
  const workload::Trace& trace = study.trace();
  std::vector<Replay> replays = replays_of(study, names.size());
  const std::vector<sim::Job> jobs = study.jobs_for(replays);

  report::Results results = blank_results(study);
  std::optional<report::Page> page;
  if (page_file) page.emplace(jobs, trace.users.size());
  if (jobs_file) jobs_file->write(report::jobs_header(!flags.machines.empty()));

  std::vector<bool> heavy;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::string label = label_among(names, names[i]);
    const std::string& name = are_named ? names[i] : label;
    const sim::Schedule schedule = replays[i].run(
        jobs,
        [&](std::size_t started) {
          progress.show(label, started, static_cast<double>(started) / static_cast<double>(jobs.size()));
        },
        history && i == 0 ? history->starts_of(jobs) : std::vector<core::Duration>{});
    if (i == 0) heavy = sim::heavy_users(schedule);
    results.policies.push_back({name, label, sim::measure(schedule, heavy)});
    if (jobs_file) write_jobs(*jobs_file, name, trace, schedule, progress);
    if (page) page->add(schedule);
  }

  progress.erase();
  if (page && page_file) page_file->write(page->html(results));
  if (jobs_file) jobs_file->commit();
  if (page_file) page_file->commit();
  os::write_all(STDOUT_FILENO, flags.json ? report::as_json(results) : report::as_tables(results));
  if (!are_named && !history && !flags.policy.charge && !flags.json)
    suggest_balanced(mean_sizes_in(results.policies[0].metrics));
}

}  // namespace fairfeed::cli
