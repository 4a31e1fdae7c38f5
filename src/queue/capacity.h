// The resources that a worker has, and how much of each is in use.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "fairfeed/resources.h"
#include "job/job.h"

namespace fairfeed::queue {

// These pseudo-resources are the kinds of job. Each job of a shared queue needs one, so it goes only to a
// worker that takes its kind. Names in requests are lowercased, so no user can ask for one.
inline constexpr std::string_view runs_commands = "Commands";
inline constexpr std::string_view runs_guests =
    "Guests";  ///< the commands of accounts other than the owner's
inline constexpr std::string_view takes_payloads = "Payloads";
/// No worker has this. It keeps the jobs with a paused label in streams of their own.
inline constexpr std::string_view has_a_paused_label = "Paused";

using job::Devices;

/// Returns the kinds of job for a worker that runs commands, takes payloads, or both.
std::vector<std::string_view> kinds_for(bool commands, bool payloads, bool runs_others);
/// Returns whether the name is one of those, a handler's, or core::time_needed. No job uses up any of them.
bool is_kind(std::string_view resource);

/// These round a job's length up, and a worker's time left down, by at most a sixteenth, and give seconds. So
/// jobs of about the same length share a stream, and a worker's description seldom changes.
double length_in_steps(core::Duration length);
double time_left_in_steps(core::Duration left);

/// Returns whether the resource is counted in devices, such as GPUs, which are assigned by index.
bool is_device(std::string_view resource);

/// It ignores the handler and core::time_needed, which are not among the resources of a worker.
bool fits(const Resources& amounts, const Resources& within);

class Capacity {
 public:
  /// Sets the worker's resources, and the kinds of job that it takes. A kind is never used up. A device
  /// that is `in_use`, and not by one of its jobs, is left out.
  void set(const Resources& has, const std::vector<std::string_view>& kinds, const Devices& in_use = {});

  [[nodiscard]] const Resources& total() const { return total_; }
  [[nodiscard]] Resources free() const;
  [[nodiscard]] bool is_unused() const { return used_.empty(); }

  [[nodiscard]] const Devices& passed_over() const { return passed_over_; }

  /// Returns the free devices with the lowest indexes that meet `need`, or for a fraction the fullest device
  /// that has room. It does not reserve them. It returns nothing if what is free is in pieces that are too
  /// small.
  [[nodiscard]] std::optional<Devices> choose(const Resources& need) const;
  void take(const Resources& need, const Devices& devices) { add(need, devices, 1); }
  void give_back(const Resources& need, const Devices& devices) { add(need, devices, -1); }

 private:
  [[nodiscard]] std::int64_t used_of(const std::string& name, int index) const;
  void add(const Resources& need, const Devices& devices, std::int64_t sign);

  Resources total_;
  std::map<std::string, std::int64_t> used_;               // in thousandths
  std::map<std::string, std::vector<std::int64_t>> busy_;  // the thousandths in use of each device
  Devices passed_over_;
};

}  // namespace fairfeed::queue
