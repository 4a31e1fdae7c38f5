#include "cli/trace/history.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "api/bodies.h"
#include "cli/flag.h"
#include "cli/output.h"
#include "store/lock.h"
#include "store/lookup.h"
#include "store/queue.h"
#include "store/settings.h"
#include "text/numbers.h"

namespace fairfeed::cli {
namespace {

std::string trace_line(const store::JobRecord& job, core::Duration arrival, core::Duration ran) {
  job::Json row = std::map<std::string, std::string>{job.labels.begin(), job.labels.end()};
  for (const auto& [name, amount] : job.need) row[name] = amount;
  row.update({{"id", job.id},
              {"user", job.user},
              {"batch", job.batch},
              {"priority", job.priority},
              {"arrival", fmt::format("{}us", arrival.count())},
              {"runtime", fmt::format("{}us", ran.count())}});
  return api::json_reply(row).body;
}

}  // namespace

History::History(SimulateFlags& flags) {
  const std::string folder = flags.from_queue.value_or("");
  store::check_queue_name("--from-queue", folder);
  if (store::is_url(folder) ? !store::holds_a_queue(folder)
                            : ::access((folder + "/queue.db").c_str(), R_OK) != 0)
    refuse_flag("--from-queue", folder, "there is no queue here that you may read");
  const core::Duration span = duration_flag("--since", flags.since.value_or("7d"));

  // A queue in a folder is copied first, as it may need upgrading, or the caller may not be allowed to write.
  store::Database database =
      store::is_url(folder) ? store::open_queue(folder) : store::open_scratch_queue(scratch_.path(), folder);
  database.begin_reading();
  store::Transaction reading{database};
  store::Claims claims{reading};
  const store::Lookup lookup{reading, claims};
  const job::WallTime since = job::wall_now() - span;

  std::optional<job::WallTime> origin;
  lookup.history(since, {}, [&](const store::JobRecord& job, auto, auto) {
    origin = std::min(origin.value_or(job.ready()), job.ready());
  });
  if (!origin)
    refuse_flag("--from-queue", folder,
                fmt::format("no job has run to its end in the last {}; try a longer --since",
                            text::format_duration(span)));

  flags.trace = scratch_.path() / "history";
  OutputFile trace{"--from-queue", flags.trace};
  std::set<std::string> users;
  lookup.history(
      since, {},
      [&, start = *origin](const store::JobRecord& job, job::WallTime started, core::Duration ran) {
        trace.write(trace_line(job, job.ready() - start, ran));
        starts_.push_back(std::max(started, job.ready()) - start);
        peak_.add(starts_.back(), ran, job.need);
        users.insert(job.user);
      });
  trace.commit();
  if (!flags.workers) flags.workers = std::to_string(peak_.workers());

  for (const auto& [user, member] : store::read_members(database)) {
    const auto names = [&, &name = user](const std::string& flag) { return flag.starts_with(name + "="); };
    if (member.share && users.contains(user) && std::ranges::none_of(flags.policy.shares, names))
      flags.policy.shares.push_back(fmt::format("{}={:.6f}", user, *member.share));
  }
  if (const std::optional<std::string> policy = store::read_setting(database, "policy");
      policy && flags.policies.empty()) {
    OutputFile file{"--from-queue", flags.policies.emplace_back(scratch_.path() / "in-force.toml")};
    file.write(*policy);
    file.commit();
  }
}

std::vector<core::Duration> History::starts_of(std::span<const sim::Job> jobs) const {
  std::vector<core::Duration> starts;
  starts.reserve(jobs.size());
  for (const sim::Job& job : jobs) starts.push_back(starts_.at(job.source));
  return starts;
}

}  // namespace fairfeed::cli
