// Whether memory and speed depend on how many jobs are waiting.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "harness.h"
#include "no_ops.h"
#include "os/descriptor.h"
#include "os/folder.h"

namespace fairfeed::bench {
namespace {

constexpr std::int64_t backlogged = 1'000;
constexpr std::int64_t fed = 1'000'000;

// Filling and feeding each get a process of their own, so that its peak memory is theirs alone.
class Backlog {
 public:
  explicit Backlog(std::int64_t jobs)
      : megabytes_(no_ops("fill", jobs, full_.path().string(), backlogged).megabytes) {}

  double feed_a_copy() {
    const os::Folder copy = os::Folder::temporary();
    std::filesystem::copy(full_.path(), copy.path());
    if (::fsync(os::open_file(copy.path() / "queue.db", O_RDONLY).get()) != 0) os::throw_errno("cannot sync");
    const NoOps feeding = no_ops("feed", fed, copy.path().string());
    megabytes_ = std::max(megabytes_, feeding.megabytes);
    return feeding.rate;
  }

  [[nodiscard]] double megabytes() const { return megabytes_; }

 private:
  os::Folder full_ = os::Folder::temporary();
  double megabytes_;
};

}  // namespace

void bench_backlog() {
  heading("1,000 users with a backlog (queue it, then feed a million jobs that do nothing)");
  Backlog small{1'000'000};
  Backlog large{10'000'000};
  const auto rates = compare({{"a million queued", [&] { return small.feed_a_copy(); }},
                              {"ten million queued", [&] { return large.feed_a_copy(); }}},
                             3);
  const auto near_one = [](std::string_view what, double ratio) {
    target(what, ratio, "0.8 to 1.2", std::abs(ratio - 1) <= 0.2);
  };
  target("peak resident MB with a million", small.megabytes(), "under 100", small.megabytes() < 100);
  target("peak resident MB with ten million", large.megabytes(), "under 100", large.megabytes() < 100);
  near_one("memory, ten million / a million", large.megabytes() / small.megabytes());
  near_one("rate, ten million / a million", rates[1] / rates[0]);
}

}  // namespace fairfeed::bench
