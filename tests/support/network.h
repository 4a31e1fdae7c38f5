// Hosts on one switch, each a network namespace, with links that can be cut.
#pragma once

#include <string>
#include <vector>

#include "os/descriptor.h"

namespace fairfeed::test {

/// While it lasts this process is on the switch, in a namespace of its own. That takes root; without it,
/// every host is this machine's loopback.
class Network {
 public:
  explicit Network(std::size_t hosts);
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  ~Network();

  [[nodiscard]] bool is_real() const { return !hosts_.empty(); }
  [[nodiscard]] std::string own_address() const { return is_real() ? "10.77.0.254" : "127.0.0.1"; }
  [[nodiscard]] std::string address_of(std::size_t host) const;

  /// In a forked process.
  void enter(std::size_t host) const;

  /// Packets are dropped without a word.
  static void set_link(std::size_t host, bool whole);

 private:
  os::Descriptor home_;
  std::vector<os::Descriptor> hosts_;
};

}  // namespace fairfeed::test
