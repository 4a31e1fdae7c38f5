#include "support/network.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <stdexcept>

#include "support/process.h"

namespace fairfeed::test {
namespace {

os::Descriptor present_namespace() { return os::open_file("/proc/thread-self/ns/net", O_RDONLY); }

void join(const os::Descriptor& space) {
  if (::setns(space.get(), CLONE_NEWNET) != 0) os::throw_errno("cannot join a network namespace");
}

std::string file_of(pid_t process, const os::Descriptor& space) {
  return "/proc/" + std::to_string(process) + "/fd/" + std::to_string(space.get());
}

void configure(const std::string& script) {
  if (Process{[&] {
        become({"/bin/sh", "-ec", "PATH=/usr/sbin:/sbin:$PATH; " + script}, "/dev/stderr");
      }}.wait() != 0)
    throw std::runtime_error("this failed: " + script);
}

}  // namespace

Network::Network(std::size_t hosts) : home_(present_namespace()) {
  if (::unshare(CLONE_NEWNET) != 0) return;
  const os::Descriptor hub = present_namespace();
  configure(
      "ip link set lo up; ip link add hub type bridge; ip address add 10.77.0.254/24 dev hub; ip link set "
      "hub address 02:00:00:00:00:01 up");
  for (std::size_t host = 0; host < hosts; ++host) {
    if (::unshare(CLONE_NEWNET) != 0) os::throw_errno("cannot make a network namespace");
    hosts_.push_back(present_namespace());
    configure("ip link add name eth0 type veth peer name host" + std::to_string(host) + " netns " +
              file_of(::getpid(), hub) + "; ip address add " + address_of(host) +
              "/24 dev eth0; ip link set eth0 up; ip link set lo up");
    join(hub);
    set_link(host, true);
  }
}

Network::~Network() {
  if (is_real()) ::setns(home_.get(), CLONE_NEWNET);
}

std::string Network::address_of(std::size_t host) const {
  return is_real() ? "10.77.0." + std::to_string(host + 1) : "127.0.0.1";
}

void Network::enter(std::size_t host) const {
  if (is_real()) join(os::open_file(file_of(::getppid(), hosts_.at(host)), O_RDONLY));
}

void Network::set_link(std::size_t host, bool whole) {
  configure("ip link set host" + std::to_string(host) + (whole ? " master hub up" : " nomaster"));
}

}  // namespace fairfeed::test
