// The feeder and the slots on a real queue, with no workers of their own.
#pragma once

#include <filesystem>
#include <stdexcept>

#include "fairfeed/worker.h"
#include "feeder/feeder.h"
#include "slots/outlet.h"
#include "store/queue.h"
#include "store/source.h"
#include "support/process.h"
#include "support/queue.h"

namespace fairfeed::test {

/// Returns when the queue is empty.
inline void feed(const std::filesystem::path& folder, std::size_t slots) {
  const auto now = [] { return std::chrono::floor<core::Duration>(os::Clock::now()); };
  store::Database queue = store::open_scratch_queue(folder);
  RunStore store{queue};
  store.return_dead_jobs();
  store.lifecycle.defer_writes();
  store::Source source{store, {"jobs"}};
  slots::SlotOutlet outlet{folder, slots};
  feeder::Feeder feeder{fair_share(user_of), source, outlet, now()};
  while (!feeder.drained()) {
    os::WaitGroup{&outlet}.sleep(feeder.next_timer());
    store.lifecycle.set_time(job::wall_now());
    feeder.turn(now());
  }
  store.lifecycle.fold();
  feeder.checkpoint();
}

/// Waits for a feeder to serve `folder`.
inline Worker join(const std::filesystem::path& folder) {
  std::optional<Worker> worker;
  eventually([&] {
    try {
      worker.emplace(folder);
    } catch (const std::runtime_error&) {
      return false;
    }
    return true;
  });
  return std::move(worker).value();
}

}  // namespace fairfeed::test
