// A job of a shared queue: as it is submitted, and as it stands.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "fairfeed/resources.h"
#include "feeder/job.h"
#include "store/database.h"
#include "store/encoding.h"
#include "store/placing.h"

namespace fairfeed::store {

using feeder::JobId;
using feeder::StreamId;
using feeder::WallTime;

struct JobSpec {
  std::string user;  ///< who is charged
  std::string submitter;
  std::optional<std::string>
      account;           ///< to run it as; empty text for none, and absent for the queue's owner
  bool trusted = false;  ///< its submitter could change the tables, so it is no guest
  std::string command;   ///< or the payload
  bool is_payload = false;
  std::string folder;
  std::string key;
  std::string batch;
  std::int64_t priority = 0;
  core::Duration timeout{};
  int retries = 0;
  Labels labels;
  bool decimal_comma = false;  ///< in its labels' numbers
  Resources need;              ///< of its worker
  std::optional<WallTime> at;
  std::vector<JobId> after;
};

/// Roughly how many rows it takes to move the job from one state to another. Long work is cut into slices by
/// this, and not by a count of jobs, since one job may come after a thousand others.
inline std::size_t weight_of(const JobSpec& job) {
  std::size_t bytes = job.command.size();
  for (const auto& [name, value] : job.labels) bytes += name.size() + value.size();
  return 3 + job.after.size() + bytes / 256;
}

/// About ten milliseconds of work.
inline constexpr std::size_t weight_of_a_slice = 3'000;

struct JobRecord : JobSpec {
  [[nodiscard]] WallTime ready() const { return std::max(submitted, at.value_or(submitted)); }
  [[nodiscard]] feeder::Place place() const { return {priority, id, sort}; }

  JobId id{};
  WallTime submitted;
  StreamId stream{};
  std::int64_t sort = 0;

  // Only while it is being moved.
  core::Cost cost;
  core::Duration estimate{};
  feeder::Tries tries;
};

enum class State : std::uint8_t { staged, held, queued, running, done, failed, cancelled };
inline bool is_final(State state) { return state >= State::done; }

struct AttemptRecord {
  int number = 0;
  feeder::Verdict verdict{};
  feeder::Report report;
  std::optional<WallTime> ended;
};

/// What the policy in force makes of a job, and what the job then needs of a worker.
struct Placed : Placing {
  Resources need;
};

/// Empty for a job that the policy has no place for. That waits for another policy.
using Placer = std::function<std::optional<Placed>(const JobSpec&)>;

/// A stream's keys end with its user, its need and its grouping.
inline const std::string& user_of_stream(const std::vector<std::string>& keys) {
  return keys.at(keys.size() - 3);
}

inline feeder::Tries tries_in(const Statement& row, int first) {
  return {row.as<int>(first), row.as<int>(first + 1), row.as<int>(first + 2)};
}

std::string encode_details(const JobSpec& job);
void decode_details(std::string_view json, JobSpec& job);
std::string encode_resources(const Resources& resources);
Resources decode_resources(std::string_view json);

}  // namespace fairfeed::store
