#include "proxy/proxy.h"

#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include <fmt/format.h>

#include "core/limits.h"
#include "proxy/admission.h"
#include "proxy/clients.h"
#include "proxy/forwarding.h"
#include "proxy/identity.h"
#include "proxy/records.h"
#include "proxy/upstreams.h"
#include "text/numbers.h"
#include "text/say.h"

namespace fairfeed::proxy {
namespace {

using namespace std::chrono_literals;

constexpr Clock::duration tick = 250ms;

// Raises the limit on open files, and returns how many connections that allows. If that is too few, it
// shortens the queue, so that a full one still leaves connections for newcomers. A quarter of the files is
// kept for bodies.
std::size_t fit_to_open_files(Settings& settings) {
  const std::size_t wanted = settings.max_waiting + settings.slots + limits::proxy_spare_connections;
  const std::size_t others = settings.slots + limits::proxy_bypassing + 32;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 2 * wanted + others));
  ::setrlimit(RLIMIT_NOFILE, &files);

  const std::size_t possible = (files.rlim_cur - std::min<std::size_t>(files.rlim_cur / 2, others)) / 4 * 3;
  if (const std::size_t most = std::max<std::size_t>(possible / 4 * 3, 1); most < settings.max_waiting) {
    text::say(fmt::format("fairfeed: only {} can wait, as this process may open only {}; raise `ulimit -n`",
                          text::format_count(static_cast<std::int64_t>(most), "request"),
                          text::format_count(static_cast<std::int64_t>(files.rlim_cur), "file")),
              text::Severity::warning);
    settings.max_waiting = most;
  }
  return std::min(wanted, possible);
}

// Notices that files have changed, once they have then stayed the same for one look. An editor may be halfway
// through writing at the first.
class FileWatch {
 public:
  explicit FileWatch(const std::vector<std::filesystem::path>& files)
      : files_(files), seen_(look()), used_(seen_) {}

  bool has_changed() {
    const Stamps now = look();
    return std::exchange(seen_, now) == now && std::exchange(used_, now) != now;
  }

 private:
  using Stamps = std::vector<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

  [[nodiscard]] Stamps look() const {
    Stamps stamps;
    std::error_code absent;
    for (const auto& file : files_)
      stamps.emplace_back(last_write_time(file, absent), file_size(file, absent));
    return stamps;
  }

  const std::vector<std::filesystem::path>& files_;
  Stamps seen_;
  Stamps used_;
};

class Proxy final : Clients::Handler, Upstreams::Listener, os::Waitable {
 public:
  Proxy(const Settings& settings, std::size_t most_connections, server::Port port,
        const std::optional<server::Tls>& tls, os::Signals& signals)
      : settings_(settings),
        signals_(signals),
        is_on_loopback_(port.site.reach == server::Site::Reach::loopback),
        watch_(settings.rule_files),
        admission_(settings, settings.read_rules(),
                   [this](Exchange& exchange, const Refusal& why) { refuse(exchange, why); }),
        records_(settings),
        upstreams_(*this, settings),
        clients_(*this, settings, std::move(port.socket), tls, most_connections) {}

  void run() {
    os::WaitGroup waits{this, &upstreams_, &clients_};
    for (Clock::time_point next_tick; stops_ == 0 || (stops_ == 1 && clients_.exchanges() > 0);) {
      waits.sleep(std::min(next_tick, admission_.next_token().value_or(next_tick)));
      if (Clock::now() >= next_tick) {
        next_tick = Clock::now() + tick;
        clients_.check_times();
        upstreams_.check_times();
        if (watch_.has_changed()) reload();
      }
      // Requests whose clients have gone leave before the slots are given out.
      clients_.flush();
      admission_.set_slots(upstreams_.balancer().usable(settings_.slots));
      while (Exchange* exchange = admission_.next()) forward(*exchange);
      has_freed_slots_ = false;
      upstreams_.flush();
      records_.flush();
    }
  }

 private:
  os::Clock::time_point before_sleep(std::vector<pollfd>& events) override {
    events.push_back({signals_.fd(), POLLIN, 0});
    return has_freed_slots_ ? Clock::now() : Clock::time_point::max();
  }

  void after_sleep(std::span<const pollfd> events) override {
    const int signal = events[0].revents != 0 ? signals_.take().value_or(0) : 0;
    if (signal == SIGHUP) reload();
    if (signal != SIGINT && signal != SIGTERM) return;
    if (++stops_ == 1 && admission_.counters().running > 0)
      text::say("fairfeed: stopping once the running requests have ended; a second signal stops at once");
    clients_.stop_listening();
    for (Exchange* exchange : admission_.release_waiting()) refuse(*exchange, stopping());
  }

  static Refusal stopping() { return {503, "stopping", "the proxy is stopping; the request was not sent"}; }

  void reload() {
    try {
      admission_.replace(settings_.read_rules());
      text::say("fairfeed: reloaded the policy and the keys");
    } catch (const std::exception& error) {
      text::say_lines(
          fmt::format("{}\nfairfeed: keeping the policy and the keys that were in use", error.what()),
          text::Severity::error);
    }
    try {
      records_.reopen();
    } catch (const std::system_error& error) {
      text::say_lines(fmt::format("fairfeed: {}", error.what()), text::Severity::error);
    }
  }

  void refuse(Exchange& exchange, const Refusal& why) {
    exchange.reply = Reply::to(why);
    exchange.outcome = why.code;
    exchange.request.body.reset();
    if (why.status == 429 || why.status == 503) {
      const std::chrono::duration<double> waited = Clock::now() - exchange.queued.value_or(Clock::now());
      const double seconds =
          std::clamp(std::ceil(std::max(waited, admission_.counters().recent_wait).count()), 1.0, 60.0);
      exchange.reply.headers.emplace_back("Retry-After", fmt::to_string(seconds));
    }
    clients_.wake(exchange);
  }

  void forward(Exchange& exchange) {
    upstreams_.send(exchange, headers_to_forward(exchange, settings_, admission_.rules().keys.has_value()));
  }

  [[nodiscard]] Refusal too_large() const {
    return {413, "too_large",
            fmt::format("the body is over the limit of {}",
                        text::format_count(static_cast<std::int64_t>(settings_.max_body), "byte"))};
  }

  // A health check has no key, and nor has the request with which a browser asks whether it may send one.
  void on_headers(Exchange& exchange) override try {
    Request& request = exchange.request;
    request.check();
    const bool is_preflight = request.method == "OPTIONS" && request.header("Access-Control-Request-Method");
    const bool only_reads = request.method == "GET" || request.method == "HEAD" || is_preflight;
    const bool is_for_metrics = only_reads && request.path() == "/metrics";
    exchange.bypasses = is_preflight || is_bypassed(request.path(), settings_);
    try {
      identify(exchange, settings_, admission_.rules());
    } catch (const Refusal&) {
      const bool is_open =
          is_for_metrics ? is_on_loopback_ || !admission_.rules().keys : exchange.bypasses && only_reads;
      if (!is_open) throw;
    }
    if (is_for_metrics) {
      exchange.outcome = "metrics";
      exchange.reply = {Reply::State::complete,
                        200,
                        {{"Content-Type", "text/plain; version=0.0.4; charset=utf-8"}},
                        {},
                        records_.metrics(admission_, upstreams_.balancer(), clients_.connections())};
      return;
    }
    if (request.declared_length() > settings_.max_body) throw too_large();
    if (request.header("Content-Length") || request.header("Transfer-Encoding"))
      request.body.emplace(bodies_, exchange.user);
  } catch (const Refusal& why) {
    refuse(exchange, why);
  }

  void on_body(Exchange& exchange, std::string_view bytes) override try {
    Body& body = exchange.request.body.value();
    if (body.size() + bytes.size() > settings_.max_body) throw too_large();
    body.append(bytes);
    if (bodies_.by_user[exchange.user] >
        limits::proxy_bodies_of_a_user * std::max(settings_.max_body, usual_max_body))
      throw Refusal(429, "bodies_too_large",
                    "your waiting requests are too large together; send fewer at once");
    if (bodies_.in_all > limits::proxy_bodies_in_all * std::max(settings_.max_body, usual_max_body))
      throw Refusal(503, "no_room", "the proxy has no room for this body just now");
  } catch (const Refusal& why) {
    refuse(exchange, why);
  } catch (const std::system_error& error) {
    if (std::exchange(storage_error_, error.code()) != error.code())
      text::say_lines(fmt::format("fairfeed: a body does not fit in $TMPDIR: {}", error.what()),
                      text::Severity::warning);
    refuse(exchange,
           {503, "no_room", fmt::format("the proxy cannot store this body: {}", error.code().message())});
  }

  void on_whole(Exchange& exchange) override try {
    exchange.arrival = std::chrono::system_clock::now();
    if (stops_ > 0) throw stopping();
    if (!exchange.bypasses) return admission_.add(exchange);
    if (bypassing_ == limits::proxy_bypassing)
      throw Refusal(429, "too_many_bypassing", "too many requests are bypassing the queue");
    ++bypassing_;
    forward(exchange);
  } catch (const Refusal& why) {
    refuse(exchange, why);
  }

  void on_progress(Exchange& exchange, std::string_view bytes) override {
    admission_.count(exchange, bytes);
    clients_.wake(exchange);
  }

  void on_all_sent(Exchange& exchange) override { Upstreams::resume(exchange); }

  void on_finished(Exchange& exchange, const std::optional<Refusal>& failure) override {
    bypassing_ -= exchange.bypasses ? 1 : 0;
    admission_.release(exchange, false);
    has_freed_slots_ = true;
    if (failure && exchange.reply.state == Reply::State::awaited) return refuse(exchange, *failure);
    exchange.request.body.reset();
    exchange.reply.state = failure ? Reply::State::broken : Reply::State::complete;
    exchange.outcome = failure ? failure->code : "served";
    clients_.wake(exchange);
  }

  void on_end(Exchange& exchange) override {
    bypassing_ -= exchange.bypasses && exchange.transfer != nullptr ? 1 : 0;
    upstreams_.cancel(exchange);
    admission_.release(exchange, true);
    records_.add(exchange);
  }

  const Settings& settings_;
  os::Signals& signals_;
  bool is_on_loopback_;
  bool has_freed_slots_ = false;
  int stops_ = 0;
  std::size_t bypassing_ = 0;
  BodySpace bodies_;
  std::error_code storage_error_;  // the last that was reported
  FileWatch watch_;
  Admission admission_;
  Records records_;
  Upstreams upstreams_;
  Clients clients_;  // last, as ending its requests uses the others
};

}  // namespace

void serve(Settings settings, server::Port port, const std::optional<server::Tls>& tls, os::Signals& signals,
           const std::function<void()>& announce) {
  const std::size_t most_connections = fit_to_open_files(settings);
  Proxy proxy{settings, most_connections, std::move(port), tls, signals};
  announce();
  proxy.run();
}

}  // namespace fairfeed::proxy
