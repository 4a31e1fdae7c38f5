#include "cli/trace/history.h"

#include <unistd.h>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/trace/study.h"
#include "os/folder.h"
#include "policy/read.h"
#include "store/lock.h"
#include "store/queue.h"
#include "store/settings.h"

namespace fairfeed::cli {
namespace {

queue::Past::Options options_from(const SimulateFlags& flags) {
  const job::WallTime now = job::wall_now();
  queue::Past::Options options{.period = {now - duration_flag("--since", flags.since.value_or("7d")),
                                          {},
                                          limits::max_replayed_backlog},
                               .now = now,
                               .shares = parse_shares(flags.policy.shares),
                               .slots = workers_of(flags),
                               .limits = parse_limits(flags.policy.limits),
                               .ignores_estimates = flags.ignore_estimates,
                               .preempts_all = flags.preempt.has_value()};
  for (const auto& [ours, column] : parse_columns(flags.columns)) options.renamed[ours] = column.theirs;
  return options;
}

}  // namespace

std::unique_ptr<queue::Past> read_past(const SimulateFlags& flags, std::vector<policy::Spec> policies) {
  const std::string folder = flags.from_queue.value_or("");
  store::check_queue_name("--from-queue", folder);
  if (store::is_url(folder) ? !store::holds_a_queue(folder)
                            : ::access((folder + "/queue.db").c_str(), R_OK) != 0)
    refuse_flag("--from-queue", folder, "there is no queue here that you may read");
  queue::Past::Options options = options_from(flags);

  // A queue in a folder is copied first, as it may need upgrading, or the caller may not be allowed to write.
  const os::Folder scratch = os::Folder::temporary();
  store::Database database =
      store::is_url(folder) ? store::open_queue(folder) : store::open_scratch_queue(scratch.path(), folder);
  database.begin_reading();
  store::Transaction reading{database};
  store::Claims claims{reading};

  const std::optional<std::string> text = store::read_setting(database, "policy");
  const policy::Spec in_force =
      text ? policy::read_policy("the policy in force", *text) : load_policy("fair");
  if (policies.empty()) policies = {in_force};
  policies.insert(policies.begin(), in_force);
  for (const auto& [user, member] : store::read_members(database)) {
    if (!member.share) continue;
    options.shares.try_emplace(user, *member.share);
    for (policy::Spec& spec : policies) spec.set_share(user, *member.share);
  }
  options.policies = adjusted({policies.begin() + 1, policies.end()}, flags);
  options.policies.insert(options.policies.begin(), policies[0]);
  try {
    return std::make_unique<queue::Past>(database, store::Lookup{reading, claims}, std::move(options));
  } catch (const job::Refusal& refusal) {
    refuse_flag("--from-queue", folder,
                fmt::format("{}; try a longer --since, or another policy", refusal.what()));
  }
}

}  // namespace fairfeed::cli
