#include "proxy/records.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include <climits>
#include <fmt/format.h>

#include "core/limits.h"
#include "text/metrics.h"
#include "text/say.h"

namespace fairfeed::proxy {
namespace {

double seconds_between(std::optional<Clock::time_point> from, std::optional<Clock::time_point> to) {
  return from ? std::chrono::duration<double>{to.value_or(Clock::now()) - *from}.count() : 0;
}

}  // namespace

Records::Records(const Settings& settings) : settings_(settings) { reopen(); }

void Records::reopen() {
  flush();
  if (settings_.access_log.empty()) return;
  file_ = settings_.access_log == "-" ? os::Descriptor{::dup(STDOUT_FILENO), "cannot use standard output"}
                                      : os::open_file(settings_.access_log, O_WRONLY | O_CREAT | O_APPEND);
}

void Records::add(const Exchange& exchange) {
  ++outcomes_[{exchange.outcome, exchange.reply.status}];
  if (!exchange.queued) return;
  const double wait = seconds_between(exchange.queued, exchange.started);
  const double time = seconds_between(exchange.started, exchange.ended);
  Totals& totals = users_[exchange.user];
  totals.last = ++count_;
  ++totals.requests;
  totals.turned_away += !exchange.started && exchange.reply.status == 429 ? 1 : 0;
  totals.wait += wait;
  totals.time += time;
  totals.tokens += exchange.tokens ? exchange.cost : 0;
  if (users_.size() > 2 * limits::counted_keys) forget_old_users();
  if (file_) log(exchange, wait, time);
}

// A line has the columns of a trace. The query is left out, since it may have a secret.
void Records::log(const Exchange& exchange, double wait, double time) {
  json_.begin_object().key("arrival").raw(
      fmt::format("{:.6f}", std::chrono::duration<double>{exchange.arrival.time_since_epoch()}.count()));
  json_.member("user", exchange.user)
      .key("wait")
      .raw(fmt::format("{:.6f}", wait))
      .key("runtime")
      .raw(fmt::format("{:.6f}", time));
  if (exchange.tokens) json_.member(tokens_label, exchange.cost);
  json_.member("method", exchange.request.method).member("path", exchange.request.path());
  json_.member("status", exchange.reply.status).member("outcome", exchange.outcome);
  json_.member("upstream", exchange.upstream).member("address", exchange.request.address);
  if (exchange.holder) {
    for (const auto& [label, value] : exchange.holder->labels) json_.member(label, value);
  }
  unwritten_.append(json_.end_object().take()).append("\n");
}

// A pipe whose reader has stopped must not stop the proxy. One that has room takes PIPE_BUF bytes without
// waiting.
void Records::flush() {
  constexpr std::size_t most_unwritten = 8'000'000;
  std::string_view left = unwritten_;
  std::string trouble;
  try {
    for (pollfd room{file_.get(), POLLOUT, 0}; !left.empty() && ::poll(&room, 1, 0) > 0;
         has_failed_ = false) {
      os::write_all(file_.get(), left.substr(0, PIPE_BUF));
      left.remove_prefix(std::min<std::size_t>(left.size(), PIPE_BUF));
    }
    if (left.size() > most_unwritten) trouble = "nothing is reading it";
  } catch (const std::system_error& error) {
    trouble = error.what();
  }
  unwritten_.erase(0, unwritten_.size() - left.size());
  if (trouble.empty()) return;
  unwritten_.resize(unwritten_.find('\n') + 1);
  if (!std::exchange(has_failed_, true))
    text::say_lines("fairfeed: lines of the access log are being lost: " + trouble, text::Severity::warning);
}

void Records::forget_old_users() {
  std::erase_if(users_, [&](const auto& user) { return count_ - user.second.last >= limits::counted_keys; });
}

std::string Records::metrics(const Admission& admission, const Balancer& balancer,
                             std::size_t connections) const {
  const Counters all = admission.counters();
  text::Metrics metrics;
  metrics.begin("proxy_requests_total", "Requests that have ended.");
  for (const auto& [key, count] : outcomes_)
    metrics.add(count, {{"outcome", key.first}, {"status", std::to_string(key.second)}});
  metrics.begin("proxy_waiting", "Requests in the queue.").add(static_cast<double>(all.waiting));
  metrics.begin("proxy_running", "Requests that have a slot.").add(static_cast<double>(all.running));
  metrics.begin("proxy_slots", "The slots of the upstreams that are up.")
      .add(static_cast<double>(admission.slots()));
  metrics.begin("proxy_connections", "Connections from clients.").add(static_cast<double>(connections));
  metrics.begin("proxy_started_total", "Requests that have been given a slot.")
      .add(static_cast<double>(all.started));
  metrics.begin("proxy_wait_seconds_total", "How long those had waited.").add(all.total_wait.count());
  metrics.begin("proxy_upstream_up", "0 while it is left out.");
  for (const Upstream& one : balancer.all) metrics.add(one.is_down ? 0 : 1, {{"upstream", one.url}});
  metrics.begin("proxy_upstream_running", "The requests that it has.");
  for (const Upstream& one : balancer.all)
    metrics.add(static_cast<double>(one.running), {{"upstream", one.url}});

  std::unordered_map<std::string_view, Totals> known(users_.begin(), users_.end());
  for (const Exchange* exchange : admission.all())
    ++(exchange->lease ? known[exchange->user].running : known[exchange->user].waiting);
  std::vector<std::pair<std::string_view, Totals>> users(known.begin(), known.end());
  std::ranges::sort(users, std::greater{}, [](const auto& user) {
    return std::pair{user.second.requests + user.second.waiting + user.second.running, user.first};
  });
  users.resize(std::min(users.size(), limits::max_users_in_metrics));
  const auto add = [&](std::string_view name, std::string_view help, double Totals::*figure) {
    metrics.begin(name, help);
    for (const auto& [user, totals] : users) metrics.add(totals.*figure, {{"user", user}});
  };
  add("proxy_user_requests_total", "Requests that have ended, of the users who have sent the most.",
      &Totals::requests);
  add("proxy_user_turned_away_total", "Those that got 429.", &Totals::turned_away);
  add("proxy_user_wait_seconds_total", "Their time in the queue.", &Totals::wait);
  add("proxy_user_upstream_seconds_total", "Their time in a slot.", &Totals::time);
  add("proxy_user_tokens_total", "Their weighted tokens, if those are counted.", &Totals::tokens);
  add("proxy_user_waiting", "The user's requests in the queue.", &Totals::waiting);
  add("proxy_user_running", "The user's requests that have a slot.", &Totals::running);
  return metrics.text();
}

}  // namespace fairfeed::proxy
