// Tells systemd, or a service manager like it, when a service is ready or stopping.
#pragma once

#include <string>
#include <string_view>

namespace fairfeed::os {

class ServiceManager {
 public:
  /// Reads $NOTIFY_SOCKET and unsets it, so that no job can notify the manager in the service's name. Call it
  /// before there is a second thread.
  ServiceManager();

  /// Sends a state such as "READY=1". It does nothing if no manager is listening.
  void tell(std::string_view state) const;

 private:
  std::string socket_;
};

}  // namespace fairfeed::os
