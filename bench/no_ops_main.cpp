// The queue, the feeder and the slots, with a worker in another process that does nothing with its jobs; and
// the bare loop. It prints the rate of one step: `fill JOBS FOLDER USERS`, `feed JOBS FOLDER` or `bare JOBS`.
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "core/limits.h"
#include "fairfeed/worker.h"
#include "harness.h"
#include "peers.h"
#include "policy/read.h"
#include "run/run.h"
#include "store/queue.h"

namespace fairfeed::bench {
namespace {

queue::Options as_for_a_run() {
  return run::options_for({policy::read_policy("fair", policy::built_in_text("fair").value())});
}

// One user's after another's. That is the hardest layout for a feeder that serves the users in turn, since no
// two jobs in a row share a page of the database.
void fill_queue(const std::filesystem::path& folder, std::int64_t users, std::int64_t jobs) {
  store::Database queue = store::open_queue(folder);
  queue::Service service{queue, as_for_a_run(), queue::Now::read()};
  std::unique_ptr<store::Import> import = service.begin_import({.resumes = false});
  for (std::int64_t job = 0; job < jobs; ++job)
    import->add({{.user = "user" + std::to_string(job * users / jobs), .command = "true" }}, {"bench", job});
  std::exchange(import, {})->finish();
  service.transaction().commit();
}

// The time runs from opening the queue to closing it.
double feed_no_ops(const std::filesystem::path& folder, std::int64_t jobs) {
  const os::Pipe go = os::make_pipe();
  const Child worker{[&] {
    pollfd event{go.read.get(), POLLIN, 0};
    os::wait_for({&event, 1});
    for (Worker joined{folder}; joined.take();) joined.finish();
  }};
  std::int64_t done = 0;
  const double seconds = seconds_of([&] {
    store::Database queue = store::open_queue(folder);
    queue::Service service{queue, as_for_a_run(), queue::Now::read()};
    service.begin_import({.resumes = false});
    service.watch([&](const job::Event& event) { done += event.to == job::State::done ? 1 : 0; });
    service.open_slots(folder, {}, limits::max_slots, false);
    os::write_all(go.write.get(), "!");
    os::WaitGroup waits{&service};
    service.turn();
    while (done < jobs) {  // NOLINT(bugprone-infinite-loop): the watcher counts
      if (service.is_finished()) throw std::runtime_error("the queue ran out of jobs");
      waits.sleep(queue::wake_time(service.next_timer()));
      service.set_time(queue::Now::read());
      service.turn();
    }
    service.checkpoint();
  });
  return static_cast<double>(done) / seconds;
}

double rate_of(const std::vector<std::string>& step) {
  const std::int64_t jobs = std::stoll(step.at(1));
  if (step[0] == "bare") return sqlite_loop_rate(jobs);
  if (step[0] == "feed") return feed_no_ops(step.at(2), jobs);
  return static_cast<double>(jobs) /
         seconds_of([&] { fill_queue(step.at(2), std::stoll(step.at(3)), jobs); });
}

}  // namespace
}  // namespace fairfeed::bench

int main(int argc, char** argv) {
  try {
    fmt::print("{}\n", fairfeed::bench::rate_of({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "%s\n", error.what()));
    return 1;
  }
}
