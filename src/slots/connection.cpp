#include "slots/connection.h"

#include <stdexcept>
#include <utility>

#include "os/local_socket.h"
#include "slots/outlet.h"

namespace fairfeed::slots {
namespace {

// A busy worker checks its socket only this often, so it may start a job up to this long after the feeder
// died.
constexpr std::chrono::milliseconds check_every{1};

// The feeder answers a new connection with the worker's number and the segment's file.
os::Descriptor await_welcome(const os::Descriptor& socket, WorkerId& worker) {
  std::optional<os::Parcel> parcel = os::receive_parcel(socket);
  if (!parcel) throw std::runtime_error("the feeder has stopped, or has all the workers that it can take");
  worker = WorkerId{parcel->number};
  return std::move(parcel->file);
}

}  // namespace

Connection::Connection(const std::filesystem::path& queue)
    : socket_(os::connect_to_own(socket_in(queue))), segment_(await_welcome(socket_, worker_)) {}

// The worker sets its sleep flag and then checks for a job. The feeder posts a job and then checks the flags.
// So at least one of them sees the other, and no wake-up is lost.
std::optional<JobView> Connection::take() {
  taken_at_ = os::Clock::now();
  if (taken_at_ >= next_check_ && !feeder_lives(taken_at_)) return std::nullopt;

  std::atomic<std::uint8_t>& sleeps = segment_.bells().worker_sleeps[static_cast<std::size_t>(worker_)];
  while (!(slot_ = segment_.take(worker_))) {
    sleeps = 1;
    const bool lives = segment_.backlog() > 0 || feeder_lives(std::nullopt);
    sleeps = 0;
    if (!lives) return std::nullopt;
    taken_at_ = os::Clock::now();
  }
  return segment_.job(*slot_);
}

Connection::Order Connection::listen() {
  if (!feeder_lives(os::Clock::time_point{})) return Order::feeder_gone;
  const std::optional<job::Stop> stop = slot_ ? segment_.stop_asked_of(*slot_) : std::nullopt;
  if (!stop) return Order::go_on;
  return stop == job::Stop::soon ? Order::stop_soon : Order::stop;
}

core::Duration Connection::age() const {
  return std::chrono::floor<core::Duration>(os::Clock::now() - taken_at_);
}

core::Duration Connection::stop_clock() {
  const core::Duration runtime = std::max(age(), core::Duration{1});
  segment_.stop_clock(slot_.value(), runtime);
  return runtime;
}

void Connection::finish(job::Ending ending, int code, core::Duration runtime) {
  segment_.finish(std::exchange(slot_, std::nullopt).value(), ending, code, runtime);
  std::atomic<std::uint32_t>& wants = segment_.bells().feeder_wants;
  if (segment_.backlog() < wants && wants.exchange(0) != 0) os::ring(socket_);
}

bool Connection::feeder_lives(std::optional<os::Clock::time_point> wait_until) {
  pollfd event{socket_.get(), POLLIN, 0};
  os::wait_for({&event, 1}, wait_until);
  if ((event.revents & POLLHUP) != 0 || (event.revents != 0 && !os::answer(socket_))) return false;
  next_check_ = os::Clock::now() + check_every;
  return true;
}

}  // namespace fairfeed::slots
