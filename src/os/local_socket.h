// Unix sockets between processes of one account, at paths of any length.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>

#include "os/descriptor.h"

namespace fairfeed::os {

/// Returns a non-blocking socket that listens at `path`, replacing any file that is there.
Descriptor listen_at(const std::filesystem::path& path);

/// Returns the uid of the process at the other end, as the kernel reports it.
std::optional<uid_t> peer_of(int socket);

/// Sends SIGCONT to the process at the other end, in case it has been stopped.
void continue_peer(const Descriptor& socket);

/// Connects to `path`. On failure it returns an empty Descriptor, with errno set. It waits while the
/// listener's backlog is full, and fails with EAGAIN if `patience` is not zero and runs out.
Descriptor connect_to(const std::filesystem::path& path, std::chrono::milliseconds patience = {});

/// Accepts the next connection from this account, and closes any others. The result is empty if none waits.
Descriptor accept_own(const Descriptor& listener);

/// Connects to `path`. Throws std::system_error if nothing listens there, or another account does.
Descriptor connect_to_own(const std::filesystem::path& path);

struct Parcel {
  std::uint32_t number = 0;
  Descriptor file;
};

/// Sends a number and a file descriptor. Returns false if the peer has gone.
bool send_parcel(const Descriptor& socket, std::uint32_t number, const Descriptor& file);
std::optional<Parcel> receive_parcel(const Descriptor& socket);

/// Makes the other end readable. It never waits, and does nothing if the peer has gone.
void ring(const Descriptor& socket);

/// Reads and discards the bytes that `ring` sent. Returns false if the peer has gone.
bool answer(const Descriptor& socket);

}  // namespace fairfeed::os
