// The commands of a shared queue, and their flags as typed. Each returns its exit code, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "fairfeed/queue.h"

namespace fairfeed::cli {

using Word = std::optional<std::string>;
using Words = std::vector<std::string>;

struct QueueFlags {
  Queue::Address address;
  Word token_file;
  bool json = false;

  // These flags select jobs, or describe a job to submit.
  Words ids;
  Word user, batch, state, after_id, offset, limit, attempt, priority;
  Word file, payload, key, at, timeout, retries, grace, folder;
  Words command, labels, needs, after;
  Word commands, array, output, on_end, tail, requeue_on, signal;
  Word handler, label, unique_key, debounce, sequence, max_backoff, jitter;
  Words variables, after_any, after_batch, after_any_batch;
  bool no_env = false;
  bool wait = false;
  bool shell = false;
  bool preemptible = false;
  bool dry_run = false;
  bool follow = false;
  bool watch = false;
  bool cancelled = false;
  bool to_all = false;
  bool result = false;

  // These flags belong to the administrative commands.
  Word share, policy, role, account, name, cron, zone, since, until, max_running, rate, db_role;
  Words by, unset;
  bool csv = false;
  bool any_user = false;
  bool salvage = false;

  // These flags belong to `serve` and `work`.
  Word workers, listen, public_url, tls_cert, tls_key, keep, backoff, log_limit, max_queued, exec, lease,
      state_folder, max_idle, max_time;
  Words has, open_labels, handlers;
  bool allow_plain = false;
  bool run_others = false;
  bool enforce = false;
  bool evictable = false;

  // These flags belong to `pilot`, which has some of the others too.
  Word cluster, most, interval, connect, program, logs, pod_template;
};

/// A server passes the queue's URL to its own `fairfeed work` in this environment variable, because other
/// accounts could read the password in a command line.
inline constexpr const char* queue_of_server = "FAIRFEED_QUEUE_OF_SERVER";

int serve(const QueueFlags& flags);
int work(const QueueFlags& flags);
int keep_pilots(const QueueFlags& flags);
int submit(const QueueFlags& flags);

int open_shell(const QueueFlags& flags);
int show_events(const QueueFlags& flags);
int show_usage(const QueueFlags& flags);

// workers.cpp
int show_activity(const QueueFlags& flags);
int list_workers(const QueueFlags& flags);
int drain_worker(const QueueFlags& flags);
int resume_worker(const QueueFlags& flags);
int declare_dead(const QueueFlags& flags);

// schedule.cpp
int add_schedule(const QueueFlags& flags);
int list_schedules(const QueueFlags& flags);
int remove_schedule(const QueueFlags& flags);

// move.cpp
int export_queue(const QueueFlags& flags);
int import_queue(const QueueFlags& flags);

// show.cpp
int show_queue(const QueueFlags& flags);
int list_jobs(const QueueFlags& flags);
int show_logs(const QueueFlags& flags);
int show_why(const QueueFlags& flags);
int show_link(const QueueFlags& flags);

// change.cpp
int await_jobs(const QueueFlags& flags);
int cancel_jobs(const QueueFlags& flags);
int boost_jobs(const QueueFlags& flags);
int retry_jobs(const QueueFlags& flags);
int requeue_jobs(const QueueFlags& flags);
int signal_jobs(const QueueFlags& flags);
int delete_jobs(const QueueFlags& flags);

// admin.cpp
int pause_queue(const QueueFlags& flags);
int resume_queue(const QueueFlags& flags);
int set_share(const QueueFlags& flags);
int apply_policy(const QueueFlags& flags);
int show_policy(const QueueFlags& flags);
int create_token(const QueueFlags& flags);
int list_tokens(const QueueFlags& flags);
int revoke_token(const QueueFlags& flags);

}  // namespace fairfeed::cli
