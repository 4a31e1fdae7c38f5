// `fairfeed serve`: wires a queue's service to its sockets, its slots and its own workers.
#include <sys/resource.h>

#include <list>

#include <fmt/core.h>

#include "cli/flag.h"
#include "cli/input.h"
#include "cli/interrupt.h"
#include "cli/policy_options.h"
#include "cli/queue/folder.h"
#include "cli/queue/work.h"
#include "cli/say.h"
#include "os/folder.h"
#include "os/local_socket.h"
#include "policy/read.h"
#include "queue/routes/routes.h"
#include "server/http.h"
#include "server/listen.h"
#include "store/sqlite/queue.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/utf8.h"

namespace fairfeed::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// A server never takes root's queue for its own, as a client may.
fs::path folder_to_serve(const QueueFlags& flags) {
  if (!flags.address.folder.empty()) return flags.address.folder;
  const char* named = std::getenv("FAIRFEED_QUEUE");  // NOLINT(concurrency-mt-unsafe): one thread
  return named != nullptr && *named != '\0' ? named : client::own_queue();
}

queue::Options serving_options(const QueueFlags& flags) {
  queue::Options options = options_for(folder_to_serve(flags));
  options.serving = true;
  options.runs_others = options.runs_others || flags.run_others;
  for (const std::string& label : flags.open_labels) options.open_labels.insert(text::folded(label));
  if (flags.max_queued)
    options.max_queued = whole_flag("--max-queued", *flags.max_queued, 1, limits::max_priority);
  if (flags.keep) options.keep = duration_flag("--keep", *flags.keep);
  if (options.keep < 1s) refuse_flag("--keep", flags.keep.value_or(""), "this is under a second");
  if (flags.backoff) options.backoff = duration_flag("--backoff", *flags.backoff);
  try {
    if (flags.log_limit)
      options.log_limit =
          static_cast<std::int64_t>(std::clamp(text::parse_size(*flags.log_limit), 0.0, limits::max_amount));
  } catch (const std::invalid_argument& error) {
    refuse_flag("--log-limit", flags.log_limit.value_or(""),
                fmt::format("this {}; write a size like 10M", error.what()));
  }
  options.tell = [](const std::string& message) { say_lines("fairfeed: " + message); };
  return options;
}

std::string whole_file(const std::string& path) {
  Input input{path, nullptr};
  std::string bytes(limits::max_job_bytes, '\0');
  std::size_t size = 0;
  while (const std::size_t count = size < bytes.size() ? input.read(std::span{bytes}.subspan(size)) : 0)
    size += count;
  return bytes.substr(0, size);
}

std::optional<server::Port> port_of(const QueueFlags& flags) {
  if (!flags.listen) return std::nullopt;
  try {
    server::Port port = server::bind_port(*flags.listen);
    if (port.is_loopback || flags.tls_cert || flags.allow_plain) return port;
  } catch (const std::invalid_argument& error) {
    refuse_flag("--listen", *flags.listen, error.what());
  }
  refuse_flag("--listen", *flags.listen,
              "beyond this machine, tokens and commands would travel in the clear; give --tls-cert and "
              "--tls-key, or on a network that you trust, --allow-plain");
}

queue::Offer own_offer(const QueueFlags& flags, const queue::Options& options) {
  const Json offer = offer_of(flags);
  const Resources has = queue::Fields{offer, {"has", "takes", "worker"}}.resources("has");
  queue::check_devices(has);
  return {"", "the server", has, queue::kinds_for(options, true, false)};
}

void allow_many_files() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur =
      std::max<rlim_t>(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 2 * limits::max_connections));
  ::setrlimit(RLIMIT_NOFILE, &files);
}

os::FileLock claim_folder(const fs::path& folder) {
  prepare_folder(folder);
  const os::FileLock in_line = wait_in_line(folder);
  std::optional<os::FileLock> lock = take_sole_use(folder);
  if (!lock)
    refuse_flag("--queue", folder.string(),
                "another fairfeed is serving or running this queue; stop it, or name another folder");
  return std::move(*lock);
}

class Serving {
 public:
  Serving(const QueueFlags& flags, const queue::Options& options, os::Signals& signals)
      : signals_(signals),
        socket_(client::socket_in(options.folder)),
        sole_use_(claim_folder(options.folder)),
        listener_(os::listen_at(socket_)),
        database_(store::open_queue(options.folder)),
        service_(database_, options, queue::Now::read()),
        pool_(pool_for(flags, options.folder, 0)) {
    fs::permissions(
        socket_, fs::perms::all & ~(fs::perms::owner_exec | fs::perms::group_exec | fs::perms::others_exec));
    fs::remove_all(options.folder / "boards");
    for (const char* name : {"boards", "logs"}) os::Folder::at(options.folder / name).keep();
    store::prefetch_lines(options.folder);
    doors_.emplace_back(service_, std::move(listener_), std::nullopt);
  }
  Serving(const Serving&) = delete;
  Serving& operator=(const Serving&) = delete;

  ~Serving() {
    std::error_code ignored;
    fs::remove(socket_, ignored);
  }

  queue::Engine& engine() { return service_.engine(); }
  void listen(os::Descriptor socket, const std::optional<server::Tls>& tls) {
    doors_.emplace_back(service_, std::move(socket), tls);
  }
  void turn() { service_.turn(queue::Now::read()); }

  // Leases outlast a restart, so a drain waits only for the jobs in the slots.
  void run() {
    while (!stopping_.is_asked() ||
           (engine().crew.in_slots() > 0 && engine().feeder() != nullptr && !stopping_.is_overdue())) {
      if (os::Clock::now() >= grow_from_ && !stopping_.is_asked()) pool_.grow();
      sleep();
      if (!stopping_.heed(signals_, pool_)) grow_from_ = os::Clock::now() + 1s;
      if (stopping_.is_asked()) engine().crew.drain();
      turn();
      for (server::Http& door : doors_) door.flush();
    }
    engine().checkpoint();
  }

 private:
  void sleep() {
    std::vector<pollfd> events{{signals_.fd(), POLLIN, 0}};
    const auto clipped = [limit = queue::Now::read().steady + 1h](core::Time time) {
      return os::Clock::time_point{std::min(time, limit)};
    };
    os::Clock::time_point until = std::min(clipped(service_.next_timer()), stopping_.deadline());
    if (pool_.is_short() && !stopping_.is_asked()) until = std::min(until, grow_from_);
    for (server::Http& door : doors_) until = std::min(until, door.before_sleep(events));
    const os::Clock::time_point for_slots = clipped(engine().crew.before_sleep(events));
    os::wait_for(events, engine().feeder() != nullptr ? std::min(until, for_slots) : until);

    std::span<const pollfd> left = std::span{events}.subspan(1);
    for (server::Http& door : doors_) {
      door.after_sleep(left.first(2));
      left = left.subspan(2);
    }
    engine().crew.after_sleep(left);
  }

  os::Signals& signals_;
  fs::path socket_;
  os::FileLock sole_use_;
  os::Descriptor listener_;  // clients wait in its backlog while the queue is opened
  store::Database database_;
  queue::Service service_;
  std::list<server::Http> doors_;
  worker::Pool pool_;
  Stopping stopping_;
  os::Clock::time_point grow_from_;
};

}  // namespace

int serve(const QueueFlags& flags) try {
  os::Signals signals = watch_signals();
  const queue::Options options = serving_options(flags);
  const queue::Offer offer = own_offer(flags, options);
  const std::size_t workers = pool_for(flags, "", 0).size;
  const std::optional<PolicyText> policy =
      flags.policy ? std::optional{load_policy_text(*flags.policy)} : std::nullopt;
  if (policy) policy::read_policy(policy->name, policy->text);
  const std::optional<server::Tls> tls =
      flags.tls_cert
          ? std::optional{server::Tls{whole_file(*flags.tls_cert), whole_file(flags.tls_key.value_or(""))}}
          : std::nullopt;
  std::optional<server::Port> port = port_of(flags);
  allow_many_files();

  Serving serving{flags, options, signals};
  const std::string url = port ? (tls ? "https://" : "http://") + port->address : "";
  if (port) serving.listen(std::move(port->socket), tls);
  if (policy) serving.engine().apply({fs::path{policy->name}.filename(), policy->text});
  serving.engine().learn_resources(offer.has);
  serving.engine().crew.add_board(options.folder, offer, false);
  serving.turn();

  if (flags.json)
    print(Json{{"queue", options.folder}, {"url", port ? Json(url) : Json{}}, {"workers", workers}}.dump(
              -1, ' ', false, Json::error_handler_t::replace) +
          '\n');
  say(fmt::format("fairfeed: serving {}{}, with the policy {} and {} here",
                  text::printable(options.folder.string()), port ? " and " + url : "",
                  text::printable(serving.engine().policy_name()),
                  text::format_count(static_cast<std::int64_t>(workers), "worker")));
  serving.run();
  return exit_ok;
} catch (const queue::Refusal& refusal) {
  throw text::InputError("fairfeed: " + text::printable(refusal.what()));
}

}  // namespace fairfeed::cli
