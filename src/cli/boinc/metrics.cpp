#include "cli/boinc/metrics.h"

#include <algorithm>

#include "core/limits.h"
#include "text/metrics.h"

namespace fairfeed::cli {
namespace {

using Submitter = std::pair<boinc::Id, boinc::UserState>;

void add_submitter_metrics(text::Metrics& metrics, std::vector<Submitter> users) {
  std::ranges::stable_sort(users, std::greater{}, [](const Submitter& user) {
    return std::pair{user.second.sent, user.second.slots};
  });
  users.resize(std::min(users.size(), limits::max_users_in_metrics));
  metrics.begin("boinc_user_sent_jobs_total", "Of the submitters who have had the most sent.");
  for (const auto& [id, user] : users)
    metrics.add(static_cast<double>(user.sent), {{"user", std::to_string(id)}});
  metrics.begin("boinc_user_slots", "The slots that they hold.");
  for (const auto& [id, user] : users)
    metrics.add(static_cast<double>(user.slots), {{"user", std::to_string(id)}});
  metrics.begin("boinc_user_share", "Their weight.");
  for (const auto& [id, user] : users) {
    if (user.share) metrics.add(*user.share, {{"user", std::to_string(id)}});
  }
}

}  // namespace

std::optional<api::Reply> FeedHandler::open_reply(const std::string& path) const {
  if (path != "/metrics")
    return api::reply_to(job::Refusal(job::Fault::not_found, "there is only /metrics, /healthz and /readyz"));
  const std::map<boinc::Id, boinc::UserState> users = feed_.users();
  std::int64_t sent = 0;
  for (const auto& [id, user] : users) sent += user.sent;
  const auto empty = std::ranges::count_if(feed_.occupants(), [](const auto& slot) { return !slot; });

  text::Metrics metrics;
  metrics.begin("build_info", "The release.").add(1, {{"version", FAIRFEED_VERSION}});
  metrics.begin("boinc_database_up", "0 while the database cannot be reached.")
      .add(feed_.has_database() ? 1 : 0);
  metrics.begin("boinc_ready", "0 until the backlog has been read.").add(feed_.is_ready() ? 1 : 0);
  metrics.begin("boinc_slots", "The slots of the array.")
      .add(static_cast<double>(std::ssize(feed_.occupants()) - empty), {{"state", "full"}})
      .add(static_cast<double>(empty), {{"state", "empty"}});
  metrics.begin("boinc_sent_jobs_total", "Jobs that schedulers have sent.").add(static_cast<double>(sent));
  add_submitter_metrics(metrics, {users.begin(), users.end()});
  return api::Reply{200, metrics.text(), false};
}

}  // namespace fairfeed::cli
