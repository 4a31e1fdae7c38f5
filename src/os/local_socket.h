// Unix sockets between processes of one account, at paths of any length.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "os/descriptor.h"

namespace fairfeed::os {

/// Replaces whatever is at `path`. The socket is non-blocking.
Descriptor listen_at(const std::filesystem::path& path);

/// The account at the other end, as the kernel knows it.
std::optional<uid_t> peer_of(int socket);

/// Lets the process that connected go on, if it has been stopped.
void continue_peer(const Descriptor& socket);

/// An empty Descriptor, with errno set, if nothing listens at `path`. While too many others wait to be
/// accepted it waits too; errno is EAGAIN if `patience` is not zero and runs out.
Descriptor connect_to(const std::filesystem::path& path, std::chrono::milliseconds patience = {});

/// The next waiting connection from this account, or an empty Descriptor. Others' are closed.
Descriptor accept_own(const Descriptor& listener);

/// Throws std::system_error if nothing listens at `path`, or another account does.
Descriptor connect_to_own(const std::filesystem::path& path);

struct Parcel {
  std::uint32_t number = 0;
  Descriptor file;
};

/// False if the peer has gone.
bool send_parcel(const Descriptor& socket, std::uint32_t number, const Descriptor& file);
std::optional<Parcel> receive_parcel(const Descriptor& socket);

/// Makes the other end readable. It never waits, and does nothing if the peer has gone.
void ring(const Descriptor& socket);

/// Clears the rings of a readable socket. False if the peer has gone.
bool answer(const Descriptor& socket);

}  // namespace fairfeed::os
