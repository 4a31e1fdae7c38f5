// A segment that a worker writes over, between the steps of the feeder and of another worker.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "core/limits.h"
#include "slots/segment.h"
#include "targets.h"

namespace fairfeed::fuzz {
namespace {

using slots::SlotId;

constexpr std::uint32_t slot_count = 3;

// A worker may give up. The feeder must go on, and report only what it posted.
class DamagedSlots {
 public:
  void post(SlotId slot, std::size_t size) {
    if (out_.try_emplace(slot, job::JobId{++jobs_}).second)
      feeder_.post(slot, out_[slot], {.command = std::string(size, 'x'), .attempt = 1});
  }

  void work(bool finishes) try {
    slots::Segment worker{os::Descriptor{::fcntl(feeder_.file().get(), F_DUPFD_CLOEXEC, 0), "cannot copy"}};
    const std::optional<SlotId> slot = worker.take({});
    if (!slot) return;
    const slots::JobView job = worker.job(*slot);
    read_ = std::string{job.id}.append(job.user).append(job.command).append(job.details);
    if (finishes || worker.stop_asked_of(*slot)) worker.finish(*slot, job::Ending::exited, 0, job.timeout);
  } catch (const std::runtime_error& error) {
    require(std::string_view{error.what()}.find("slots are") != std::string_view::npos, error.what());
  }

  void collect() {
    std::erase_if(out_, [&](const auto& posted) {
      feeder_.ask_to_stop(posted.first, posted.second, job::Stop::soon);
      if (!feeder_.is_done(posted.first)) return false;
      const job::Outcome report = feeder_.release(posted.first);
      require(report.job == posted.second && report.attempt == 1, "a report is of another job");
      require(!name_of(report.ending).empty() && report.runtime.count() >= 0 &&
                  report.runtime <= limits::max_timeout &&
                  report.started.value_or(job::WallTime{}) >= job::WallTime{},
              "a report makes no sense");
      return true;
    });
  }

  void withdraw() { feeder_.withdraw_all(); }

  void write_over(std::size_t at, std::string_view bytes) const {
    require(::pwrite(feeder_.file().get(), bytes.data(), bytes.size(), static_cast<off_t>(at)) >= 0,
            "cannot write");
  }

 private:
  slots::Segment feeder_{slot_count};
  std::map<SlotId, job::JobId> out_;
  std::int64_t jobs_ = 0;
  std::string read_;
};

}  // namespace

// Each step is a letter and a byte. Any letter but these four is followed by the eight bytes that it writes.
void slot_damage(std::string_view bytes) {
  DamagedSlots slots;
  while (bytes.size() >= 2) {
    const auto step = static_cast<unsigned char>(bytes[0]);
    const auto number = static_cast<unsigned char>(bytes[1]);
    bytes.remove_prefix(2);
    switch (step) {
      case 'p': slots.post(SlotId{number % slot_count}, std::size_t{number} * 2); break;
      case 't': slots.work(number % 2 == 0); break;
      case 'c': slots.collect(); break;
      case 'w': slots.withdraw(); break;
      default:
        slots.write_over((std::size_t{step} % 2 * 256 + number) * 4, bytes.substr(0, 8));
        bytes.remove_prefix(std::min<std::size_t>(bytes.size(), 8));
    }
  }
}

}  // namespace fairfeed::fuzz
