#include "no_op_queue.h"

#include <stdexcept>
#include <string>

#include "core/limits.h"
#include "fairfeed/worker.h"
#include "feeder/feeder.h"
#include "harness.h"
#include "slots/board.h"
#include "store/queue.h"
#include "store/run/queue_source.h"
#include "store/run/submission.h"

namespace fairfeed::bench {

void fill_queue(const std::filesystem::path& folder, std::int64_t users, std::int64_t jobs) {
  store::Database queue = store::open_queue(folder);
  store::Submission submission{queue, store::Submission::Mode::add};
  for (std::int64_t job = 0; job < jobs; ++job) {
    const std::string user = "user" + std::to_string(job * users / jobs);
    submission.add({.placing = {{user}}, .user = user, .command = "true", .file = "bench", .line = job});
  }
  submission.commit();
}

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

}  // namespace fairfeed::bench
