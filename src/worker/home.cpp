#include "worker/home.h"

#include <fcntl.h>
#include <unistd.h>

#include <fstream>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "client/address.h"
#include "core/hashed_set.h"
#include "os/folder.h"
#include "os/host.h"
#include "text/display.h"
#include "text/input_error.h"
#include "worker/guard.h"

namespace fairfeed::worker {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

// The bytes of the file `lock`. The worker that has the folder locks the first, and the second while it
// drains.
constexpr off_t owned = 0;
constexpr off_t on_offer = 1;

// Machines may share a home folder, and one machine may work for several queues.
fs::path usual_parent(const Home::Wanted& wanted) {
  const Queue::Address& address = wanted.queue;
  const std::string queue = address.server + text::without_password(address.queue);
  const std::string own =
      fmt::format("{}-{:08x}", os::host_name(), core::mix(wanted.takes_payloads ? 1 : 2, queue) >> 32U);
  const fs::path state = client::state_folder() / "fairfeed-work";
  std::error_code read_only;
  fs::create_directories(state, read_only);
  if (::access(state.c_str(), W_OK) == 0) return state / own;
  os::Folder temporary = os::Folder::temporary();  // as in a container, whose jobs end with it anyway
  temporary.keep();
  return temporary.path();
}

}  // namespace

Home::Home(const Wanted& wanted) try {
  std::optional<fs::path> given = wanted.parent;
  if (!given && wanted.is_temporary) {
    temporary_.emplace(os::Folder::temporary());
    given = temporary_->path();
  }
  const fs::path parent = fs::absolute(given ? *given : usual_parent(wanted));
  if (wanted.name && !try_to_take(parent, *wanted.name))
    text::refuse_flag("--name", *wanted.name, "another worker on this machine has this name; choose another");
  for (int number = wanted.first_number; !lock_; ++number)
    try_to_take(parent, number == 1 ? os::host_name() : fmt::format("{}-{}", os::host_name(), number));

  std::uint32_t suffix = 0;
  if (!(std::ifstream{folder_ / "id"} >> suffix))
    std::ofstream{folder_ / "id"} << (suffix = std::random_device{}());
  id_ = fmt::format("{}-{:08x}", name_, suffix);
} catch (const std::system_error& error) {
  throw text::InputError(
      text::printable(fmt::format("fairfeed: {}; name a folder for this worker with --state", error.what())));
}

// A worker that was just killed or told to leave may hold the lock for a moment longer.
bool Home::try_to_take(const fs::path& parent, const std::string& name) {
  os::Folder::at(parent / name).keep();
  os::Descriptor lock = os::open_file(parent / name / "lock", O_RDWR | O_CREAT);
  for (auto give_up = os::Clock::now() + 200ms; !os::lock_byte(lock, owned);
       std::this_thread::sleep_for(10ms)) {
    if (const pid_t draining = os::holder_of_byte(lock, on_offer);
        draining > 0 && ::kill(draining, leave_signal) == 0)
      give_up = os::Clock::now() + 200ms;
    if (os::Clock::now() >= give_up) return false;
  }
  folder_ = parent / name;
  name_ = name;
  lock_ = std::move(lock);
  return true;
}

void Home::offer_to_a_successor() const { os::lock_byte(lock_, on_offer); }

}  // namespace fairfeed::worker
