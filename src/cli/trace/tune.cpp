#include "cli/trace/tune.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <future>
#include <limits>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/output.h"
#include "cli/trace/grid.h"
#include "cli/trace/study.h"
#include "os/machine.h"
#include "policy/read.h"
#include "report/verdict.h"
#include "sim/tuning.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/spelling.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

constexpr double usual_split = 0.7;

// The parsed value of --minimize: METRIC, METRIC:USER, light_METRIC or heavy_METRIC.
struct Aim {
  explicit Aim(const std::string& flag) : typed(flag) {
    const std::size_t colon = flag.find(':');
    if (colon != std::string::npos) user_name = text::trimmed(std::string_view{flag}.substr(colon + 1));
    std::string name = text::folded(flag.substr(0, colon));
    std::ranges::replace(name, '-', '_');
    if (name.starts_with("light_") || name.starts_with("heavy_")) {
      of_class = name[0] == 'l' ? &sim::Metrics::light : &sim::Metrics::heavy;
      name.erase(0, name.find('_') + 1);
    }
    std::vector<std::string_view> known;
    for (const sim::Goal& each : sim::goals()) {
      if (name == each.name || (each.is_time && name == std::string{each.name} + "_s")) goal = each;
      known.push_back(each.name);
    }
    if (goal.name.empty()) refuse("there is no such metric; " + text::suggestion(name, known));
    if (user_name && (goal.of_figures == nullptr || of_class != nullptr))
      refuse("this metric is of several users together; leave the user out");
    if (of_class != nullptr && goal.of_figures == nullptr)
      refuse("this metric is of all users; write " + name);
  }

  void find_user(const workload::Texts& users) {
    for (sim::UserId id = 0; id < users.size(); ++id) {
      if (user_name == users[id]) user = id;
    }
    if (user_name && !user) refuse("this user has no jobs; check the spelling");
  }

  [[nodiscard]] double score(const sim::Metrics& metrics) const {
    if (of_class != nullptr) {
      if ((metrics.*of_class).jobs == 0)
        refuse("no user is light in one part of the trace; name a user instead");
      return goal.of_figures(metrics.*of_class);
    }
    const std::optional<double> value = goal.score(metrics, user);
    if (!value) refuse("this user has no jobs in one part of the trace; choose another --split");
    return *value;
  }

  [[noreturn]] void refuse(std::string_view cause) const { refuse_flag("--minimize", typed, cause); }

  std::string typed;
  sim::Goal goal;
  std::optional<std::string> user_name;
  std::optional<sim::UserId> user;
  sim::ClassFigures sim::Metrics::*of_class = nullptr;
};

double split_of(const TuneFlags& flags) {
  if (!flags.split) return usual_split;
  constexpr std::string_view advice = "give the earlier part's fraction of the jobs, like 0.7";
  try {
    const double fraction = text::parse_number(*flags.split);
    if (fraction > 0 && fraction < 1) return fraction;
  } catch (const std::invalid_argument&) {
    refuse_flag("--split", *flags.split, advice);
  }
  refuse_flag("--split", *flags.split, advice);
}

// Refuses to vary a setting that a flag overrides, as the output file would get a value that was never tried.
void refuse_overridden(const Grid& grid, const PolicyFlags& flags, const std::string& root) {
  const Resources limits = parse_limits(flags.limits);
  const std::map<std::string, double> shares = parse_shares(flags.shares);
  for (const policy::KeyPath& key : grid.paths()) {
    if (key.size() < 3 || key[0] != "node") continue;
    const std::string& setting = key[2];
    if ((setting == "burst" && flags.burst) || (setting == "charge" && flags.charge) ||
        (setting == "backfill" && key[1] == root && flags.backfill) ||
        (setting == "shares" && shares.contains(key.back())) ||
        (setting == "limit" && key[1] == root && limits.contains(text::folded(key.back())))) {
      refuse_flag(
          "--vary", policy::to_string(key),
          fmt::format("--{} sets this too; leave that flag out", setting == "shares" ? "share" : setting));
    }
  }
}

// Simulates each policy of a study on both parts of its trace, with one thread for each core.
class Trials {
 public:
  Trials(const Study& study, const sim::Split& parts, const Aim& aim, std::size_t count)
      : study_(study), parts_(parts), aim_(aim), results_(count) {}

  std::vector<report::Trial> run(Progress& progress) {
    const auto all_jobs =
        static_cast<double>(results_.size() * (parts_.earlier.size() + parts_.later.size()));
    std::vector<std::future<void>> threads;
    try {
      while (threads.size() < std::min(os::usable_cores(), results_.size()))
        threads.push_back(std::async(std::launch::async, [this] { work(); }));
      for (std::future<void>& thread : threads) {
        while (thread.wait_for(std::chrono::milliseconds{50}) != std::future_status::ready)
          progress.show("tuning", jobs_done_, static_cast<double>(jobs_done_) / all_jobs);
        thread.get();
      }
    } catch (...) {
      stopping_ = true;
      throw;
    }
    return std::move(results_);
  }

 private:
  struct Stopped {};

  void work() {
    for (std::size_t policy = 0; !stopping_ && (policy = next_++) < results_.size();) {
      const Replay replay = study_.replay(policy);
      const auto fits = [&](const sim::Job& job) {
        return replay.fits(study_.trace().jobs[job.source].kind);
      };
      if (!std::ranges::all_of(parts_.earlier, fits) || !std::ranges::all_of(parts_.later, fits)) continue;
      report::Trial& trial = results_[policy];
      trial.earlier = aim_.score(measure(replay, parts_.earlier));
      const sim::Metrics later = measure(replay, parts_.later);
      trial.later = aim_.score(later);
      trial.later_figures = static_cast<const OverallFigures&>(later);
      trial.light = later.light;
      trial.heavy = later.heavy;
    }
  }

  sim::Metrics measure(const Replay& replay, std::span<const sim::Job> jobs) {
    std::size_t counted = 0;
    const auto count = [&](std::size_t started) {
      if (stopping_) throw Stopped{};
      jobs_done_ += started - std::exchange(counted, started);
    };
    const sim::Schedule schedule = replay.run(jobs, count);
    count(jobs.size());
    return sim::measure(schedule, sim::heavy_users(schedule));
  }

  const Study& study_;
  const sim::Split& parts_;
  const Aim& aim_;
  std::vector<report::Trial> results_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> jobs_done_ = 0;
  std::atomic<bool> stopping_ = false;
};

}  // namespace

void tune(const TuneFlags& flags) {
  const std::string name = flags.policy.policy.value_or("fair");
  if (name == "-" && flags.trace == "-")
    refuse_flag("--policy", name, "standard input can be read only once");
  const PolicyText base = load_policy_text(name);
  std::vector<policy::Spec> specs{policy::read_policy(base.name, base.text)};
  const Grid grid{base, flags.vary};
  refuse_overridden(grid, flags.policy, specs[0].root);
  for (std::size_t candidate = 0; candidate < grid.size(); ++candidate) specs.push_back(grid.spec(candidate));
  Aim aim{flags.minimize};
  const double fraction = split_of(flags);

  Progress progress;
  const std::string path = flags.out.value_or(
      (name == "-" ? "policy" : std::filesystem::path{name}.stem().string()) + ".tuned.toml");
  refuse_if_same("--out", path, flags.trace);
  OutputFile file{"--out", path};

  Study study{flags, std::move(specs), false, progress};
  aim.find_user(study.trace().users);
  const Replay as_it_is = study.replay(0);
  const sim::Split parts = sim::split(study.jobs_for({&as_it_is, 1}), study.trace().users.size(), fraction);
  if (parts.earlier.empty() || parts.later.empty())
    throw text::InputError(text::printable(study.trace().file) +
                           ":1: there are too few jobs to split in two parts");

  std::vector<report::Trial> trials = Trials{study, parts, aim, grid.size() + 1}.run(progress);
  progress.erase();
  report::Tuning tuned{flags.minimize,
                       aim.goal.is_time,
                       grid.keys(),
                       parts.earlier.size(),
                       parts.later.size(),
                       trials.front(),
                       {trials.begin() + 1, trials.end()},
                       path,
                       study.remarks()};
  for (std::size_t candidate = 0; candidate < grid.size(); ++candidate)
    tuned.trials[candidate].values = grid.values(candidate);

  const auto score = [](const report::Trial& trial) {
    return trial.earlier.value_or(std::numeric_limits<double>::infinity());
  };
  const auto best = std::ranges::min_element(tuned.trials, {}, score);
  if (!best->earlier)
    throw text::InputError(
        "fairfeed: under every value of --vary some job could never run; give higher limits");
  file.write(grid.text(static_cast<std::size_t>(best - tuned.trials.begin())));
  file.commit();
  std::ranges::stable_sort(tuned.trials, {}, score);
  os::write_all(STDOUT_FILENO, flags.json ? report::as_json(tuned) : report::as_tables(tuned));
}

}  // namespace fairfeed::cli
