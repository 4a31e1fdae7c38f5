#include "store/lock.h"

#include <thread>

#include "store/folder.h"
#include "store/queue.h"
#include "text/input_error.h"

namespace fairfeed::store {

using namespace std::chrono_literals;

// The message leaves out the name, which may hold a password in a form that we cannot recognise and hide.
void check_queue_name(std::string_view flag, const std::string& queue) {
  if (is_url(queue) ||
      (!queue.starts_with("postgresql:") && !queue.starts_with("postgres:") &&
       queue.find("://") == std::string::npos && queue.find("password=") == std::string::npos))
    return;
  throw text::InputError("fairfeed: " + std::string{flag} +
                         ": name a folder, or a URL like postgresql://USER@HOST/DATABASE" +
                         (queue.starts_with("http") ? "; a server's URL goes after --server" : ""));
}

std::optional<QueueLock> QueueLock::for_a_command(const std::string& queue,
                                                  std::chrono::milliseconds patience) {
  if (is_url(queue)) return in_database(queue, postgres::Use::command, patience);
  prepare_folder(queue);
  if (!holds_a_queue(queue)) warn_if_on_a_network(queue);
  os::FileLock in_line = wait_in_line(queue);
  std::optional<QueueLock> held = in_folder(queue, patience);
  if (held) held->in_line_.emplace(std::move(in_line));
  return held;
}

std::optional<QueueLock> QueueLock::for_a_run(const std::string& queue) {
  return is_url(queue) ? in_database(queue, postgres::Use::run, time_to_let_go(queue))
                       : in_folder(queue, time_to_let_go(queue));
}

std::chrono::milliseconds QueueLock::time_to_let_go(const std::string& queue) {
  return is_url(queue) ? postgres::lease_lasts + 2 * postgres::renew_every : 1s;
}

std::optional<QueueLock> QueueLock::in_folder(const std::string& folder, std::chrono::milliseconds patience) {
  QueueLock held;
  std::optional<os::FileLock> lock = take_sole_use(folder, patience);
  if (!lock) return std::nullopt;
  held.sole_use_.emplace(std::move(*lock));
  held.database_ = open_queue(folder);
  return held;
}

std::optional<QueueLock> QueueLock::in_database(const std::string& url, postgres::Use use,
                                                std::chrono::milliseconds patience) {
  Database database = open_queue(url);
  QueueLock held;
  for (const auto give_up = os::Clock::now() + patience;; std::this_thread::sleep_for(20ms)) {
    const postgres::Leader leader = postgres::read_leader(database);
    if (!leader.is_held) held.lease_ = postgres::LeaderLease::take(url, database, leader, use);
    if (held.lease_) return held;
    if (leader.is_held && leader.use != postgres::Use::command && os::Clock::now() >= give_up)
      return std::nullopt;
  }
}

}  // namespace fairfeed::store
