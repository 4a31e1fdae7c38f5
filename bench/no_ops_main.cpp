// The queue, the feeder and the slots, with a worker in another process that does nothing with its jobs; and
// the bare loop. It prints the rate of one step: `fill JOBS FOLDER USERS`, `feed JOBS FOLDER` or `bare JOBS`.
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "core/limits.h"
#include "fairfeed/worker.h"
#include "feeder/feeder.h"
#include "harness.h"
#include "peers.h"
#include "slots/board.h"
#include "store/queue.h"
#include "store/run/queue_source.h"
#include "store/run/submission.h"

namespace fairfeed::bench {
namespace {

// One user's after another's. That is the hardest layout for a feeder that serves the users in turn, since no
// two jobs in a row share a page of the database.
void fill_queue(const std::filesystem::path& folder, std::int64_t users, std::int64_t jobs) {
  store::Database queue = store::open_queue(folder);
  store::Submission submission{queue, store::Submission::Mode::add};
  for (std::int64_t job = 0; job < jobs; ++job) {
    const std::string user = "user" + std::to_string(job * users / jobs);
    submission.add({.placing = {{user}}, .user = user, .command = "true", .file = "bench", .line = job});
  }
  submission.commit();
}

// The time runs from opening the queue to closing it.
double feed_no_ops(const std::filesystem::path& folder, std::int64_t jobs) {
  slots::Board board{folder, limits::max_slots};
  const Child worker{[&] {
    for (Worker seat{folder}; seat.take();) seat.finish();
  }};

  std::int64_t done = 0;
  const auto count = [&](const feeder::Result& result) {
    if (result.verdict == feeder::Verdict::done) ++done;
  };
  const double seconds = seconds_of([&] {
    const auto now = [] { return std::chrono::floor<core::Duration>(os::Clock::now()); };
    store::Database queue = store::open_queue(folder);
    store::QueueSource source{queue, "jobs"};
    const auto user = [](const core::Subject& job) -> const std::string& { return job.keys.front(); };
    feeder::Feeder feeder{fair_share(user), source, board, now(), {.on_result = count}};
    while (done < jobs) {
      if (feeder.drained()) throw std::runtime_error("the queue ran out of jobs");
      board.wait(feeder.next_timer());
      feeder.turn(now());
    }
    source.fold();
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
