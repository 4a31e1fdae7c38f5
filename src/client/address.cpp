#include "client/address.h"

#include <unistd.h>

#include "os/account.h"
#include "os/program.h"

namespace fairfeed::client {
namespace {

constexpr const char* system_queue = "/var/lib/fairfeed";

std::string variable(const char* name) { return os::variable(name).value_or(""); }

}  // namespace

std::filesystem::path state_folder() {
  if (std::filesystem::path state = variable("XDG_STATE_HOME"); state.is_absolute()) return state;
  if (::geteuid() == 0) return std::filesystem::path{system_queue}.parent_path();
  std::filesystem::path home = variable("HOME");
  if (home.empty()) home = os::find_account(os::name_of(::geteuid())).value_or(os::Account{}).home;
  return home / ".local/state";
}

std::filesystem::path own_queue() { return ::geteuid() == 0 ? system_queue : state_folder() / "fairfeed"; }

Queue::Address resolved(Queue::Address address) {
  if (address.server.empty() && address.queue.empty()) {
    address.server = variable("FAIRFEED_SERVER");
    if (address.server.empty()) address.queue = variable("FAIRFEED_QUEUE");
  }
  if (address.server.empty() && address.queue.empty()) {
    std::error_code unreadable;
    const bool shared = !std::filesystem::exists(own_queue(), unreadable) &&
                        std::filesystem::exists(socket_in(system_queue), unreadable);
    address.queue = shared ? system_queue : own_queue().string();
  }
  if (address.token.empty() && !address.server.empty()) address.token = variable("FAIRFEED_TOKEN");
  if (address.cacert.empty()) address.cacert = variable("FAIRFEED_CACERT");
  return address;
}

}  // namespace fairfeed::client
