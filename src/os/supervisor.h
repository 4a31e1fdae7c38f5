// Telling systemd, or the like, how a service stands.
#pragma once

#include <string>
#include <string_view>

namespace fairfeed::os {

class Supervisor {
 public:
  /// Takes $NOTIFY_SOCKET out of the environment, so that no job speaks for the service. Call it before there
  /// is a second thread.
  Supervisor();

  /// As "READY=1". It does nothing if there is no supervisor, or that does not listen.
  void tell(std::string_view state) const;

 private:
  std::string socket_;
};

}  // namespace fairfeed::os
