#include "slots/segment.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <stdexcept>
#include <string>
#include <utility>

#include "core/limits.h"

namespace fairfeed::slots {
namespace {

constexpr std::uint32_t magic = 0x66616972;  // "fair"
constexpr std::size_t cache_line = 64;

// Each slot has an overflow area of this size for long text. Only the pages in use take up memory.
constexpr std::size_t long_text_bytes = std::size_t{128} * 1024;
static_assert(long_text_bytes > limits::max_row_bytes);

// A slot's state is its phase in the low 2 bits, and above them the serial number of the post while it is
// ready, or the worker while it is taken. With the serial there, a worker that stalls in `take` cannot
// mistake a later job in the same slot for the one that it saw.
enum Phase : std::uint64_t { is_free = 0, is_ready = 1, is_taken = 2, is_ended = 3 };
constexpr std::uint64_t ready_as(std::uint64_t serial) { return serial << 2U | is_ready; }
constexpr std::uint64_t taken_by(WorkerId worker) {
  return std::uint64_t{static_cast<std::uint32_t>(worker)} << 2U | is_taken;
}

// Only lock-free atomics work between processes.
static_assert(std::atomic<std::uint64_t>::is_always_lock_free && std::atomic<SlotId>::is_always_lock_free &&
              std::atomic<std::uint8_t>::is_always_lock_free &&
              std::atomic<core::Duration>::is_always_lock_free);

std::size_t size_of(const JobView& job) {
  return job.id.size() + job.user.size() + job.command.size() + job.details.size();
}

[[noreturn]] void fail_as_damaged() {
  throw std::runtime_error(
      "the slots are damaged, as a worker has written over them; start the feeder again");
}

}  // namespace

// The segment is: Header, the slots, the order ring, and the long texts. New memory is zero, which is the
// starting value of every field.
// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): each side writes to a cache line of its own
struct Segment::Header {
  std::uint32_t magic;
  std::uint32_t version;
  std::uint32_t slots;
  alignas(cache_line) std::atomic<std::uint64_t> posted;  // the serial of the next post
  alignas(cache_line) std::atomic<std::uint64_t> passed;  // no job with a lower serial is ready
  alignas(cache_line) std::atomic<std::uint32_t> feeder_wants;
  std::array<std::atomic<std::uint8_t>, limits::max_workers> worker_sleeps;
};

struct alignas(cache_line) Segment::Slot {
  std::atomic<std::uint64_t> state;
  core::Duration timeout;
  job::WallTime started;                // zero until a worker sets it
  std::atomic<core::Duration> runtime;  // zero until the job has ended
  std::int32_t attempt;
  std::int32_t code;
  std::uint32_t id_size;
  std::uint32_t user_size;
  std::uint32_t command_size;
  std::uint32_t details_size;
  job::Ending ending;
  std::atomic<std::uint8_t> stop;
  std::array<char, 196> text;
  std::uint8_t has_consumption;  // the job has ended, and its Consumption has taken the place of the text
};

namespace {

// The ring has spare places because `passed` lags by one when a worker dies in `take`.
constexpr std::size_t ring_size(std::size_t slots) { return 2 * slots; }

template <class Header, class Slot>
constexpr std::size_t long_texts_at(std::size_t slots) {
  const std::size_t end = sizeof(Header) + slots * sizeof(Slot) + ring_size(slots) * sizeof(SlotId);
  return (end / long_text_bytes + 1) * long_text_bytes;
}

}  // namespace

Segment::Segment(std::size_t slots) : file_(os::memory_file("fairfeed-slots")) {
  if (slots == 0 || slots > limits::max_slots) throw std::invalid_argument("too many slots, or none");
  const std::size_t bytes = long_texts_at<Header, Slot>(slots) + slots * long_text_bytes;
  if (::fchmod(file_.get(), S_IRUSR | S_IWUSR) != 0) os::throw_errno("cannot make the slots private");
  if (::ftruncate(file_.get(), static_cast<off_t>(bytes)) != 0)
    os::throw_errno("cannot make the slots, whose " + std::to_string(bytes / 1024) +
                    " kB must fit `ulimit -f`");
  if (::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
    os::throw_errno("cannot make the slots");
  posted_.resize(slots);
  map(bytes);
  header_->magic = magic;
  header_->version = version;
  header_->slots = static_cast<std::uint32_t>(slots);
  lay_out(slots);
}

Segment::Segment(os::Descriptor file) : file_(std::move(file)) {
  std::array<std::uint32_t, 3> start{};
  const bool whole = ::pread(file_.get(), start.data(), sizeof start, 0) == sizeof start;
  const auto [its_magic, its_version, slots] = start;
  if (!whole || its_magic != magic || its_version != version) {
    throw std::runtime_error("the feeder's slots are version " + std::to_string(its_version) +
                             ", and this worker's are version " + std::to_string(version) +
                             "; build both from one release of fairfeed");
  }
  const std::size_t bytes = long_texts_at<Header, Slot>(slots) + slots * long_text_bytes;
  struct stat about {};
  if (slots == 0 || ::fstat(file_.get(), &about) != 0 || std::cmp_not_equal(about.st_size, bytes))
    fail_as_damaged();
  map(bytes);
  lay_out(slots);
}

Segment::~Segment() { ::munmap(memory_.data(), memory_.size()); }

Bells Segment::bells() const { return {header_->feeder_wants, header_->worker_sleeps}; }

std::size_t Segment::backlog() const {
  const std::uint64_t passed = header_->passed;  // first, so that it cannot be ahead
  return header_->posted - passed;
}

bool Segment::fits(const JobView& job) { return size_of(job) <= long_text_bytes; }

void Segment::post(SlotId slot, job::JobId job, const JobView& view) {
  const auto& [id, user, command, attempt, timeout, details] = view;
  const std::size_t size = size_of(view);
  if (size > long_text_bytes) throw std::length_error("job " + std::string{id} + " is too long for a slot");
  Slot& place = at(slot);
  posted_[static_cast<std::size_t>(slot)] = {job, attempt, size > place.text.size(), timeout};
  place.attempt = attempt;
  place.timeout = timeout;
  place.started = {};
  place.has_consumption = 0;
  place.runtime.store({}, std::memory_order_relaxed);
  place.id_size = static_cast<std::uint32_t>(id.size());
  place.user_size = static_cast<std::uint32_t>(user.size());
  place.command_size = static_cast<std::uint32_t>(command.size());
  place.details_size = static_cast<std::uint32_t>(details.size());
  place.stop.store(0, std::memory_order_relaxed);
  auto text = text_of(slot, size).begin();
  for (const std::string_view part : {id, user, command, details}) text = std::ranges::copy(part, text).out;

  const std::uint64_t serial = next_serial_++;
  order_[serial % order_.size()].store(slot, std::memory_order_relaxed);
  place.state.store(ready_as(serial), std::memory_order_release);
  header_->posted = serial + 1;
}

bool Segment::is_done(SlotId slot) const { return at(slot).state == is_ended; }

std::optional<WorkerId> Segment::taker_of(SlotId slot) const {
  const std::uint64_t state = at(slot).state;
  return (state & 3U) == is_taken ? std::optional{static_cast<WorkerId>(state >> 2U)} : std::nullopt;
}

bool Segment::is_running(SlotId slot) const {
  return taker_of(slot) && at(slot).runtime.load() == core::Duration::zero();
}

job::Outcome Segment::overdue_outcome(SlotId slot, core::Duration runtime) const {
  const Posted& posted = posted_[static_cast<std::size_t>(slot)];
  return {posted.job, posted.attempt, job::Ending::timed_out, 0, started(slot), runtime};
}

std::optional<WorkerId> Segment::ask_to_stop(SlotId slot, job::JobId job, job::Stop how) {
  if (posted_[static_cast<std::size_t>(slot)].job != job) return std::nullopt;
  at(slot).stop = std::max(at(slot).stop.load(), static_cast<std::uint8_t>(how));
  return taker_of(slot);
}

std::optional<job::Stop> Segment::stop_asked_of(SlotId slot) const {
  const std::uint8_t stop = at(slot).stop;
  if (stop == 0) return std::nullopt;
  return stop == static_cast<std::uint8_t>(job::Stop::with_its_grace) ? job::Stop::with_its_grace
                                                                      : job::Stop::soon;
}

// This goes from the newest job back, so the jobs that workers take meanwhile are still the first in order.
void Segment::withdraw_all() {
  for (std::uint64_t serial = next_serial_; serial > header_->passed; --serial) {
    const SlotId slot = order_[(serial - 1) % order_.size()];
    if (static_cast<std::size_t>(slot) >= slots_.size()) break;
    Slot& place = at(slot);
    std::uint64_t expected = ready_as(serial - 1);
    if (!place.state.compare_exchange_strong(expected, is_ended)) break;
    place.ending = job::Ending::withdrawn;
    place.code = 0;
  }
  header_->passed = next_serial_;
}

job::Outcome Segment::release(SlotId slot) {
  Slot& place = at(slot);
  const auto [job, attempt, is_long, timeout] = posted_[static_cast<std::size_t>(slot)];
  job::Outcome outcome{job, attempt, place.ending, place.code, started(slot), place.runtime};
  if (place.has_consumption != 0) {
    std::array<std::int64_t, 2> used{};
    std::memcpy(used.data(), place.text.data(), sizeof used);
    const auto bounded = [](std::int64_t number) {
      return std::clamp<std::int64_t>(number, 0, limits::max_whole);
    };
    outcome.used = {core::Duration{bounded(used[0])}, bounded(used[1])};
  }
  if (!job::is_reportable(outcome.ending) || outcome.runtime < core::Duration{} ||
      outcome.runtime > limits::max_timeout)
    outcome = {job, attempt, job::Ending::lost};
  if (outcome.is_success() && timeout > core::Duration{} && outcome.runtime > timeout + limits::timeout_slack)
    outcome.ending = job::Ending::timed_out;
  if (is_long) ::madvise(text_of(slot, long_text_bytes).data(), long_text_bytes, MADV_REMOVE);
  place.state.store(is_free, std::memory_order_relaxed);
  return outcome;
}

// A worker first wins the slot, and then advances `passed`. The losers advance it too, so nobody waits for a
// winner that died in between.
std::optional<SlotId> Segment::take(WorkerId worker) {
  for (;;) {
    std::uint64_t serial = header_->passed;
    const std::uint64_t ready = header_->posted - serial;
    if (ready == 0) return std::nullopt;
    const SlotId slot = order_[serial % order_.size()];
    if (static_cast<std::size_t>(slot) >= slots_.size() ||
        (ready > order_.size() && header_->passed == serial))
      fail_as_damaged();
    std::uint64_t expected = ready_as(serial);
    const bool won = at(slot).state.compare_exchange_strong(expected, taken_by(worker));
    header_->passed.compare_exchange_strong(serial, serial + 1);
    if (won) {
      at(slot).started = job::wall_now();
      return slot;
    }
  }
}

JobView Segment::job(SlotId slot) const {
  const Slot& place = at(slot);
  const std::size_t id_end = place.id_size;
  const std::size_t user_end = id_end + place.user_size;
  const std::size_t command_end = user_end + place.command_size;
  const std::size_t size = command_end + place.details_size;
  const core::Duration timeout = place.timeout;
  if (size > long_text_bytes || timeout < core::Duration{} || timeout > limits::max_timeout)
    fail_as_damaged();
  const std::string_view text{text_of(slot, size).data(), size};
  return {text.substr(0, id_end),
          text.substr(id_end, user_end - id_end),
          text.substr(user_end, command_end - user_end),
          place.attempt,
          timeout,
          text.substr(command_end)};
}

std::optional<job::WallTime> Segment::started(SlotId slot) const {
  const job::WallTime time = at(slot).started;
  constexpr job::WallTime far_off{std::chrono::years{1'000}};
  return time > job::WallTime{} && time < far_off ? std::optional{time} : std::nullopt;
}

void Segment::stop_clock(SlotId slot, core::Duration runtime) { at(slot).runtime = runtime; }

void Segment::report(SlotId slot, const job::Consumption& used) {
  static_assert(sizeof(Slot) == 4 * cache_line, "the layout is released");
  const std::array<std::int64_t, 2> numbers{used.cpu_time.count(), used.peak_memory};
  std::memcpy(at(slot).text.data(), numbers.data(), sizeof numbers);
  at(slot).has_consumption = 1;
}

void Segment::finish(SlotId slot, job::Ending ending, int code, core::Duration runtime) {
  Slot& place = at(slot);
  place.ending = ending;
  place.code = code;
  place.runtime.store(runtime, std::memory_order_relaxed);
  place.state = is_ended;
}

void Segment::map(std::size_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, file_.get(), 0);
  if (start == MAP_FAILED) os::throw_errno("cannot map the slots");  // NOLINT(performance-no-int-to-ptr)
  memory_ = {static_cast<std::byte*>(start), bytes};
  header_ = static_cast<Header*>(start);
}

void Segment::lay_out(std::size_t slots) {
  slots_ = {reinterpret_cast<Slot*>(&memory_[sizeof(Header)]), slots};
  order_ = {reinterpret_cast<std::atomic<SlotId>*>(&memory_[sizeof(Header) + slots_.size_bytes()]),
            ring_size(slots)};
  long_texts_ = {reinterpret_cast<char*>(&memory_[long_texts_at<Header, Slot>(slots)]),
                 slots * long_text_bytes};
}

Segment::Slot& Segment::at(SlotId slot) const { return slots_[static_cast<std::size_t>(slot)]; }

std::span<char> Segment::text_of(SlotId slot, std::size_t size) const {
  Slot& place = at(slot);
  if (size <= place.text.size()) return place.text;
  return long_texts_.subspan(static_cast<std::size_t>(slot) * long_text_bytes, long_text_bytes);
}

}  // namespace fairfeed::slots
