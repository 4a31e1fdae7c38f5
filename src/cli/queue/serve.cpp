// `fairfeed serve`: turns its flags into a server::Plan, and runs it.
#include "server/serve.h"

#include <sys/resource.h>

#include <fmt/core.h>

#include "api/bodies.h"
#include "cli/flag.h"
#include "cli/interrupt.h"
#include "cli/listening.h"
#include "cli/policy_options.h"
#include "cli/queue/session.h"
#include "os/host.h"
#include "policy/read.h"
#include "store/queue.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/utf8.h"
#include "worker/process.h"

namespace fairfeed::cli {
namespace {

using namespace std::chrono_literals;

queue::Options serving_options(const QueueFlags& flags, const std::string& queue) {
  queue::Options options = queue::options_for(queue);
  options.serving = true;
  options.stopwatch = [] { return queue::Now::read().steady; };
  options.runs_others = options.runs_others || flags.run_others;
  for (const std::string& label : flags.open_labels) options.open_labels.insert(text::folded(label));
  if (flags.max_queued)
    options.max_queued = whole_flag("--max-queued", *flags.max_queued, 1, limits::max_whole);
  if (flags.keep) options.keep = duration_flag("--keep", *flags.keep);
  if (options.keep.value_or(1s) < 1s)
    refuse_flag("--keep", flags.keep.value_or(""), "this is under a second");
  if (flags.backoff) options.backoff = duration_flag("--backoff", *flags.backoff);
  try {
    if (flags.log_limit)
      options.log_limit =
          static_cast<std::int64_t>(std::clamp(text::parse_size(*flags.log_limit), 0.0, limits::max_amount));
  } catch (const std::invalid_argument& error) {
    refuse_flag("--log-limit", flags.log_limit.value_or(""),
                fmt::format("this {}; write a size like 10M", error.what()));
  }
  options.tell = [](const std::string& message) { text::say_lines("fairfeed: " + message); };
  options.warn = [](const std::string& message) {
    text::say_lines("fairfeed: " + message, text::Severity::warning);
  };
  return options;
}

std::optional<server::Port> port_of(const QueueFlags& flags) {
  if (!flags.listen) return std::nullopt;
  if (flags.public_url && server::origin_of(*flags.public_url).empty())
    refuse_flag("--public-url", *flags.public_url, "write a URL like https://jobs.example.org");
  return listen_at(*flags.listen, flags.tls_cert || flags.allow_plain);
}

// With PostgreSQL, the server's own workers are one `fairfeed work` process. If the server dies, that
// finishes its jobs and exits, unless the next server's takes them over first.
worker::PoolOptions own_workers(const QueueFlags& flags, const server::Plan& plan, std::size_t count) {
  worker::ProcessOptions process = enforcing(flags.enforce && count > 0);
  process.slots = plan.options.folder;
  process.spool = queue::spool_in(plan.options.folder);
  if (!store::is_url(plan.queue)) return worker::pool_of(process, count);
  ::setenv(queue_of_server, plan.queue.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): one thread so far
  worker::PoolOptions pool{.arguments = {"fairfeed", "work", "--jobs=" + std::to_string(count)},
                           .size = std::min<std::size_t>(count, 1),
                           .parting_signal = SIGHUP,
                           .kill_signal = SIGKILL};
  for (const std::string& resource : flags.has) pool.arguments.push_back("--has=" + resource);
  if (flags.name) pool.arguments.push_back("--name=" + *flags.name);
  if (flags.enforce) pool.arguments.emplace_back("--enforce");
  if (text::says_in_json()) pool.arguments.emplace_back("--log-format=json");
  return pool;
}

// Raises the limit on open files to allow for many connections, and returns the previous limit.
rlimit allow_many_files() {
  rlimit before{};
  ::getrlimit(RLIMIT_NOFILE, &before);
  const rlim_t wanted = std::min<rlim_t>(before.rlim_max, 2 * limits::max_connections);
  const rlimit raised{std::max(before.rlim_cur, wanted), before.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return before;
}

std::optional<queue::PolicyFile> policy_of(const QueueFlags& flags) {
  if (!flags.policy) return std::nullopt;
  const PolicyText policy = load_policy_text(*flags.policy);
  warn_of_bounds(policy::read_policy(policy.name, policy.text));
  return queue::PolicyFile{std::filesystem::path{policy.name}.filename(), policy.text};
}

}  // namespace

int serve(const QueueFlags& flags) try {
  os::Signals signals = watch_signals({worker::leave_signal});
  server::Plan plan{.queue = queue_named(flags), .public_url = flags.public_url};
  plan.options = serving_options(flags, plan.queue);
  const std::size_t workers = parse_workers(flags.workers, 0);
  const Machine machine = parse_has(flags.has, usual_resources());
  warn_of_idle_gpus(machine, workers);
  plan.offer = {"",          "the server",
                machine.has, queue::kinds_for(true, false, plan.options.runs_others),
                0,           machine_name(flags).value_or(os::host_name())};
  plan.gpus = machine.watched_gpus;
  plan.policy = policy_of(flags);
  plan.tls = tls_from(flags.tls_cert, flags.tls_key);
  plan.port = port_of(flags);
  plan.workers = own_workers(flags, plan, workers);
  plan.workers.open_files = allow_many_files();

  const std::string where =
      plan.options.folder.empty() ? text::without_password(plan.queue) : plan.options.folder.string();
  const std::string url = plan.port ? (plan.tls ? "https://" : "http://") + plan.port->address : "";
  plan.announce = [&](const std::string& policy) {
    if (flags.json)
      print(
          api::json_reply({{"queue", where}, {"url", url.empty() ? Json{} : Json(url)}, {"workers", workers}})
              .body);
    text::say(fmt::format("fairfeed: serving {}{}, with the policy {} and {} here", text::printable(where),
                          url.empty() ? "" : " and " + url, text::printable(policy),
                          text::format_count(static_cast<std::int64_t>(workers), "slot")));
  };
  server::serve(std::move(plan), signals);
  return exit_ok;
} catch (const job::Refusal& refusal) {
  throw text::InputError("fairfeed: " + text::printable(refusal.what()));
} catch (const store::DatabaseError& error) {
  if (error.kind() != store::DatabaseError::Kind::damaged) throw;
  throw text::InputError("fairfeed: " + text::printable(error.what()));  // a restart would not help
}

}  // namespace fairfeed::cli
