#include "slots/segment.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "core/limits.h"

namespace fairfeed::slots {
namespace {

using job::Ending;
using job::JobId;

os::Descriptor copy_of(const os::Descriptor& file) {
  return {::fcntl(file.get(), F_DUPFD_CLOEXEC, 0), "cannot copy"};
}

TEST(Segment, JobsAreTakenInTheOrderPostedWhateverTheirSlots) {
  Segment segment{3};
  for (const unsigned slot : {2U, 0U, 1U}) segment.post(SlotId{slot}, {}, {});
  for (const unsigned slot : {2U, 0U, 1U}) EXPECT_EQ(segment.take({}), SlotId{slot});
  EXPECT_EQ(segment.take({}), std::nullopt);
}

TEST(Segment, ATextOfAnyAllowedLengthArrivesWhole) {
  Segment feeder{2};
  Segment worker{copy_of(feeder.file())};
  for (const std::size_t size : {std::size_t{1}, std::size_t{191}, std::size_t{192}, limits::max_row_bytes}) {
    for (const unsigned slot : {0U, 1U}) {
      feeder.post(SlotId{slot}, {}, {.id = "j7", .user = "ann", .command = std::string(size, "ab"[slot])});
    }
    for (const unsigned slot : {0U, 1U}) {
      const JobView job = worker.job(worker.take({}).value());
      EXPECT_TRUE(job.id == "j7" && job.user == "ann" && job.command == std::string(size, "ab"[slot]))
          << size;
      worker.finish(SlotId{slot}, Ending::exited, 3, {});
      EXPECT_EQ(feeder.release(SlotId{slot}).code, 3);
    }
  }
}

TEST(Segment, AnotherVersionIsRefused) {
  const Segment segment{1};
  const std::uint32_t later = Segment::version + 1;
  ASSERT_EQ(::pwrite(segment.file().get(), &later, sizeof later, 4), sizeof later);
  EXPECT_THAT([&] { const Segment mapped{copy_of(segment.file())}; },
              testing::ThrowsMessage<std::runtime_error>(testing::HasSubstr("build both from one release")));
}

// The threads share one mapping, so that TSan sees them meet.
TEST(Segment, RacingWorkersAndWithdrawalsRunEachJobOnce) {
  constexpr unsigned slots = 16;
  constexpr std::size_t jobs = 20'000;
  Segment segment{slots};
  std::vector<int> runs(jobs);
  const auto work = [&](const std::stop_token& stop, WorkerId worker) {
    for (; !stop.stop_requested(); std::this_thread::yield()) {
      while (const std::optional<SlotId> slot = segment.take(worker)) {
        ++runs[std::stoul(std::string{segment.job(*slot).id})];
        segment.finish(*slot, Ending::exited, 0, {});
      }
    }
  };
  const std::array workers{std::jthread{work, WorkerId{0}}, std::jthread{work, WorkerId{1}},
                           std::jthread{work, WorkerId{2}}};

  const auto post = [&](unsigned slot, std::size_t job) {
    segment.post(SlotId{slot}, static_cast<JobId>(job), {.id = std::to_string(job)});
  };
  std::size_t posted = 0;
  for (; posted < slots; ++posted) post(static_cast<unsigned>(posted), posted);
  for (std::size_t done = 0, round = 0; done < jobs; std::this_thread::yield()) {
    if (++round % 3 == 0) segment.withdraw_all();
    for (unsigned slot = 0; slot < slots; ++slot) {
      if (!segment.is_done(SlotId{slot})) continue;
      const job::Outcome report = segment.release(SlotId{slot});
      if (report.ending == Ending::withdrawn) {
        post(slot, static_cast<std::size_t>(report.job));
        continue;
      }
      ++done;
      if (posted < jobs) post(slot, posted++);
    }
  }
  EXPECT_EQ(std::ranges::count(runs, 1), jobs);
}

TEST(Segment, ItCannotBeRunSoAHardenedLinuxAllowsIt) {
  if (::access("/proc/sys/vm/memfd_noexec", F_OK) != 0) GTEST_SKIP() << "this Linux has no such rule";
  const Segment segment{1};
  struct stat about {};
  ASSERT_EQ(::fstat(segment.file().get(), &about), 0);
  EXPECT_EQ(about.st_mode & 0111U, 0);
}

TEST(Segment, AWorkerCannotResizeIt) {
  const Segment segment{1};
  EXPECT_NE(::ftruncate(segment.file().get(), 0), 0);
}

}  // namespace
}  // namespace fairfeed::slots
