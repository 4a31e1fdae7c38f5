// A spool is the folder through which a server or an agent finds its running jobs again after a restart.
//
// Each attempt has a supervisor, the worker process that runs it, and a record in the spool. The supervisor
// writes the record before the job starts, and adds the outcome when it has ended. The spool's owner removes
// the record once that outcome is safely in the queue. Nothing is synced, as no job outlives its machine.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "job/job.h"
#include "os/descriptor.h"

namespace fairfeed::job {

struct AttemptId {
  JobId job{};
  int attempt = 0;
};

/// The owner's side of a spool. Only the constructor throws.
class Spool {
 public:
  struct Entry {
    AttemptId id;
    std::string lease;  ///< The token of its lease, if it has one.
    bool has_terminal = false;
  };

  /// Creates the folder if it is absent.
  explicit Spool(std::filesystem::path folder);

  [[nodiscard]] std::filesystem::path path_of(AttemptId id) const;
  [[nodiscard]] std::vector<Entry> entries() const;

  /// Returns nothing while the attempt runs. It is `lost` if its supervisor has died, and `interrupted` if it
  /// has no record, and so never started.
  [[nodiscard]] std::optional<Outcome> outcome_of(AttemptId id) const;

  void ask_to_stop(AttemptId id, Stop how) const;
  /// Leaves a signal for the supervisor to send. One for an attempt that has ended is dropped.
  void signal(AttemptId id, Signal signal) const;
  /// Passes a line from job::encode_typing to the attempt's terminal. Returns false if that cannot take it
  /// yet.
  [[nodiscard]] bool type(AttemptId id, std::string_view line) const;
  /// Removes a record. An attempt that is still running is then stopped, since nobody could find it again.
  void remove(AttemptId id) const;

  /// Tells the supervisors that the server renewed every lease, in reply to a request made `ago`.
  void confirm_leases(core::Duration ago) const;

 private:
  std::filesystem::path folder_;
  os::Descriptor locks_;
};

/// A supervisor's side of a spool. Make it before forking the guard. It holds a lock for as long as either
/// process lives, so an attempt counts as lost only when its processes are gone.
class Supervision {
 public:
  explicit Supervision(const std::filesystem::path& folder);

  /// Writes an attempt's record. Returns false if it cannot, as on a full disk.
  bool begin(const Launch& launch);
  [[nodiscard]] bool has_record() const { return static_cast<bool>(record_); }

  /// Returns how the attempt must be stopped, if the owner has asked for that or its lease may soon expire.
  /// Call it several times a second. It also notes in the record that the attempt was still running.
  std::optional<Stop> look_for_orders();

  /// Returns the signals that have been left for the attempt since the last call.
  std::vector<Signal> take_signals();

  /// Returns a descriptor from which to read what is typed to the attempt's terminal.
  [[nodiscard]] os::Descriptor open_keyboard() const;

  void end(const Outcome& outcome);
  /// Removes the record of an attempt that will not start.
  void abandon();

 private:
  Spool spool_;
  os::Descriptor lock_;
  std::int64_t lock_number_;
  os::Descriptor record_;
  AttemptId id_;
  LeaseTerms terms_;
  core::Duration began_{};  // since the machine started
  core::Duration touched_{};
  std::size_t signals_taken_ = 0;
};

/// What a user sends to a job's terminal. With no keys, it only says that they are still there.
struct Typing {
  int rows = 0;
  int columns = 0;
  std::string keys;
};

/// These convert between that and one line of text, which is short enough to pass through a pipe whole.
std::string encode_typing(const Typing& typing);
std::optional<Typing> decode_typing(std::string_view line);

}  // namespace fairfeed::job
