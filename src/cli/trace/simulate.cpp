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
#include "text/display.h"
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

// Runs the same jobs under each policy, and writes the results in the forms that the flags ask for.
class Comparison {
 public:
  struct Jobs {
    std::span<const sim::Job> all;
    std::function<std::string(const sim::Job&)> id_of;
    std::function<sim::Schedule(std::size_t policy, std::function<void(std::size_t)> progress)> run;
  };

  // The output files are opened first, so that a bad path is refused before the trace is read.
  explicit Comparison(const SimulateFlags& flags) : flags_(flags) {
    open_output(jobs_file_, "--jobs-out", flags.jobs_out, flags);
    open_output(page_file_, "--report", flags.report, flags);
  }

  void run(const std::vector<std::string>& names, const Jobs& jobs, report::Results& results) {
    results.preempts = flags_.preempt.has_value();
    results.command = "fairfeed";
    for (const std::string& word : flags_.words)
      results.command += " " + text::shell_word(text::without_password(word));
    std::optional<report::Page> page;
    if (page_file_) page.emplace(report::Page::Zoom::yes);
    if (jobs_file_) jobs_file_->write(report::jobs_header(!flags_.machines.empty()));
    std::vector<bool> heavy;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const std::string label = label_among(names, names[i]);
      const sim::Schedule schedule = jobs.run(i, [&](std::size_t started) { show(label, started, jobs); });
      if (i == 0) heavy = sim::heavy_users(schedule);
      results.policies.push_back({names[i], label, sim::measure(schedule, heavy)});
      if (jobs_file_) write_jobs(*jobs_file_, jobs, results, schedule);
      if (page) page->add(schedule);
    }
    progress.erase();
    if (page && page_file_) page_file_->write(page->html(results));
    if (jobs_file_) jobs_file_->commit();
    if (page_file_) page_file_->commit();
    os::write_all(STDOUT_FILENO, flags_.json ? report::as_json(results) : report::as_tables(results));
  }

  Progress progress;

 private:
  void show(const std::string& label, std::size_t count, const Jobs& jobs) {
    progress.show(label, count, static_cast<double>(count) / static_cast<double>(jobs.all.size()));
  }

  void write_jobs(OutputFile& file, const Jobs& jobs, const report::Results& results,
                  const sim::Schedule& schedule) {
    std::string rows;
    std::size_t written = 0;
    for (const sim::JobId id : schedule.by_start) {
      const sim::Job& job = schedule.jobs[id];
      report::append_row(rows, {results.policies.back().name, jobs.id_of(job), results.users[job.user],
                                job.arrival, schedule.runs[id].start, schedule.finish(id),
                                flags_.machines.empty() ? 0 : schedule.machines[id] + 1});
      if (++written % 4'096 != 0) continue;
      file.write(rows);
      rows.clear();
      show("writing", written, jobs);
    }
    file.write(rows);
  }

  const SimulateFlags& flags_;
  std::optional<OutputFile> jobs_file_;
  std::optional<OutputFile> page_file_;
};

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

void replay_trace(const SimulateFlags& flags, const std::vector<std::string>& names,
                  std::vector<policy::Spec> specs) {
  Comparison comparison{flags};
  Study study{flags, std::move(specs), flags.jobs_out.has_value(), comparison.progress};
  const workload::Trace& trace = study.trace();
  std::vector<Replay> replays;
  replays.reserve(names.size());
  for (std::size_t i = 0; i < names.size(); ++i) replays.push_back(study.replay(i));
  const std::vector<sim::Job> jobs = study.jobs_for(replays);

  report::Results results{.trace = std::filesystem::path{trace.file}.filename(),
                          .remarks = study.remarks(),
                          .origin = trace.origin};
  for (const Replay& replay : replays) results.machines.push_back(replay.machine());
  for (std::size_t user = 0; user < trace.users.size(); ++user) results.users.push_back(trace.users[user]);
  comparison.run(
      names,
      {jobs, [&](const sim::Job& job) { return std::string{trace.ids[job.source]}; },
       [&](std::size_t policy, auto progress) { return replays[policy].run(jobs, std::move(progress)); }},
      results);
  if (flags.policies.empty() && !flags.policy.charge && !flags.json)
    suggest_balanced(mean_sizes_in(results.policies[0].metrics));
}

void replay_queue(const SimulateFlags& flags, std::vector<std::string> names,
                  std::vector<policy::Spec> specs) {
  if (flags.policies.empty()) {
    names = {"in-force"};
    specs.clear();
  }
  names.insert(names.begin(), "actual");
  const std::unique_ptr<queue::Past> past = read_past(flags, std::move(specs));
  report::Results results{
      .trace = "history", .users = past->users(), .remarks = past->remarks(), .origin = past->origin()};
  const auto id_of = [&](const sim::Job& job) {
    return std::to_string(static_cast<std::int64_t>(past->id_of(job)));
  };
  const auto run = [&](std::size_t policy, auto progress) {
    return policy == 0 ? past->actual(std::move(progress)) : past->replay(policy, std::move(progress));
  };
  Comparison{flags}.run(names, {past->jobs(), id_of, run}, results);
}

}  // namespace

void simulate(const SimulateFlags& flags) {
  check_files_named(flags);
  const std::vector<std::string> names = policies_named(flags);
  std::vector<policy::Spec> specs(names.size());
  std::ranges::transform(names, specs.begin(), load_policy);
  flags.from_queue ? replay_queue(flags, names, std::move(specs))
                   : replay_trace(flags, names, std::move(specs));
}

}  // namespace fairfeed::cli
