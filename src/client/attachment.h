// Connects this process's standard input to the terminal of a job, and shows what the job prints. The keys go
// through the server, and the output comes back as the job's log.
#pragma once

#include "client/log_reader.h"
#include "os/signals.h"

namespace fairfeed::client {

struct Attachment {
  std::function<void(std::string_view)> show;
  /// If this is set, it turns what is read into what is typed, which may be up to `growth` times as long, and
  /// this process's own terminal is left as it is. Output that is lost past the log's limit is then an error.
  std::function<std::string(std::string_view)> encode;
  static constexpr std::size_t growth = 3;
  /// If this is set, the first SIGINT while the job runs calls it, and does not cancel the job.
  std::function<void()> interrupt;
};

struct Parting {
  Json job;        ///< The job as the server last showed it.
  int signal = 0;  ///< The signal that cancelled the job, or zero if the job ended.
};

/// Waits for the job to start, and returns when it has ended. A signal other than SIGWINCH and SIGCHLD, or an
/// error, cancels the job.
Parting attach(Channel& channel, std::int64_t job, os::Signals& signals, const Attachment& attachment);

}  // namespace fairfeed::client
