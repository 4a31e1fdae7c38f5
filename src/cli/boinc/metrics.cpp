#include "cli/boinc/metrics.h"

#include <algorithm>

#include "core/limits.h"
#include "text/metrics.h"

namespace fairfeed::cli {
namespace {

using Submitter = std::pair<boinc::Id, boinc::UserState>;

double seconds_in(core::Duration time) { return std::chrono::duration<double>{time}.count(); }

void add_submitter_metrics(text::Metrics& metrics, std::vector<Submitter> users, core::Time now) {
  std::ranges::stable_sort(users, std::greater{}, [](const Submitter& user) {
    return std::tuple{user.second.sent, user.second.slots, user.second.backlog};
  });
  // The users who need the admin's attention are reported too, however little they have had sent.
  const auto rest = users.begin() + std::min<std::ptrdiff_t>(std::ssize(users), limits::max_users_in_metrics);
  const auto ordinary = std::stable_partition(rest, users.end(), [](const Submitter& user) {
    return user.second.untaken > 0 || user.second.is_paused ||
           (user.second.is_left_out && user.second.backlog > 0);
  });
  users.erase(ordinary, users.end());
  users.resize(std::min(users.size(), 2 * limits::max_users_in_metrics));

  const auto add = [&](std::string_view name, std::string_view help, auto boinc::UserState::*member) {
    metrics.begin(name, help);
    for (const auto& [id, user] : users)
      metrics.add(static_cast<double>(user.*member), {{"user", std::to_string(id)}});
  };
  add("boinc_user_sent_jobs_total", "Of the submitters who have had the most sent.", &boinc::UserState::sent);
  add("boinc_user_slots", "The slots that they hold.", &boinc::UserState::slots);
  add("boinc_user_backlog_jobs", "Their unsent jobs.", &boinc::UserState::backlog);
  add("boinc_user_untaken_jobs", "Their unsent jobs that no host is taking.", &boinc::UserState::untaken);
  add("boinc_user_paused", "1 while they are paused.", &boinc::UserState::is_paused);
  add("boinc_user_left_out", "1 if --user leaves them out.", &boinc::UserState::is_left_out);
  metrics.begin("boinc_user_share", "Their weight.");
  for (const auto& [id, user] : users) {
    if (user.share) metrics.add(*user.share, {{"user", std::to_string(id)}});
  }
  metrics.begin("boinc_user_quota_age_seconds",
                "How long ago their quota changed, if it has since the start.");
  for (const auto& [id, user] : users) {
    if (user.last_change)
      metrics.add(seconds_in(now - user.last_change->second), {{"user", std::to_string(id)}});
  }
}

void add_class_metrics(text::Metrics& metrics, const std::map<boinc::ClassId, boinc::ClassState>& classes,
                       core::Time now) {
  const auto add = [&](std::string_view name, std::string_view help, auto boinc::ClassState::*member) {
    metrics.begin(name, help);
    for (const auto& [id, one] : classes)
      metrics.add(static_cast<double>(one.*member), {{"class", std::to_string(id)}});
  };
  add("boinc_class_slots", "The slots of each class of jobs that the same hosts take.",
      &boinc::ClassState::slots);
  add("boinc_class_backlog_jobs", "Its unsent jobs.", &boinc::ClassState::jobs);
  add("boinc_class_untaken", "1 while no host is taking its jobs.", &boinc::ClassState::is_untaken);
  metrics.begin("boinc_class_untaken_seconds", "How long its jobs have been in the array with none taken.");
  for (const auto& [id, one] : classes)
    metrics.add(seconds_in(now - one.untaken_since), {{"class", std::to_string(id)}});
  metrics.begin("boinc_class_info", "Whose jobs it has, and what they have in common.");
  for (const auto& [id, one] : classes)
    metrics.add(1, {{"class", std::to_string(id)}, {"jobs_of", one.whose()}});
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
  add_submitter_metrics(metrics, {users.begin(), users.end()}, feed_.now());
  add_class_metrics(metrics, feed_.classes(), feed_.now());
  return api::Reply{200, metrics.text(), false};
}

}  // namespace fairfeed::cli
