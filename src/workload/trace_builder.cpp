#include "workload/trace_builder.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/composed.h"
#include "text/utf8.h"

namespace fairfeed::workload {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr core::Duration at_the_start = core::Duration::min();

// No trace idles this long before its first job, so such arrivals are seconds since 1970.
constexpr std::chrono::years earliest_epoch{10};

}  // namespace

bool is_part_of_every_job(std::string_view name) {
  constexpr std::array<std::string_view, 7> members{"user",    "id",       "priority", "arrival",
                                                    "runtime", "estimate", "timeout"};
  return std::ranges::find(members, name) != members.end();
}

TraceBuilder::TraceBuilder(const TraceFile& file, Problems& problems)
    : problems_(problems),
      trace_{.file = file.name},
      members_{"user"},
      keep_ids_(file.keep_ids),
      progress_(file.progress) {
  for (const std::string& name : file.labels) {
    if (name == "user") continue;
    (is_part_of_every_job(name) ? members_ : supplied_).push_back(name);
  }
  trace_.label_names = members_;
  trace_.label_names.insert(trace_.label_names.end(), supplied_.begin(), supplied_.end());
}

void TraceBuilder::add(const TraceRow& row) {
  if (trace_.jobs.size() == limits::max_simulated_jobs) {
    problems_.stop(row.where, fmt::format("the trace is over the limit of {} jobs; simulate a part of it",
                                          text::format_count(limits::max_simulated_jobs)));
  }
  const bool numbered = row.id.empty() && (keep_ids_ || members_.size() > 1);
  const std::string number = numbered ? std::to_string(trace_.jobs.size() + 1) : std::string{};
  const std::string_view id = numbered ? number : row.id;
  if (keep_ids_) trace_.ids.push_back(id);

  const std::string_view user = first_spelling_of(row.user);
  key_.assign(user).push_back('\0');
  for (std::size_t i = 1; i < members_.size(); ++i) append_member(row, members_[i], id);
  for (const std::string& value : row.labels) key_.append(value).push_back('\0');
  if (row.priority != 0) key_ += std::to_string(row.priority);
  const auto [kind, is_new] = kinds_.insert(key_);
  if (is_new) trace_.kinds.push_back({row.priority, row.where.line, users_.insert(user).first});

  const bool killed = row.timeout > core::Duration::zero() && row.runtime > row.timeout;
  if (killed) trace_.cut_short.add(row.where.line);
  trace_.jobs.push_back(
      {row.arrival.value_or(at_the_start), killed ? row.timeout : row.runtime, row.estimate, kind});
  if (trace_.jobs.size() % 4'096 == 0 && progress_) progress_(trace_.jobs.size());
}

void TraceBuilder::lengthen(std::size_t job, const TraceRow& row) {
  core::Duration& runtime = trace_.jobs.at(job).runtime;
  const bool killed = row.timeout > core::Duration::zero() && row.runtime > row.timeout;
  if (killed && runtime < row.timeout) trace_.cut_short.add(row.where.line);
  runtime = std::max(runtime, killed ? row.timeout : row.runtime);
}

// Unicode can write an accented letter in two ways, and both are one user.
std::string_view TraceBuilder::first_spelling_of(std::string_view user) {
  return text::is_ascii(user) ? user : spellings_.try_emplace(text::composed(user), user).first->second;
}

void TraceBuilder::append_member(const TraceRow& row, std::string_view name, std::string_view id) {
  const auto append = [&](core::Duration time) { key_.append(std::to_string(time.count())).append("us"); };
  if (name == "id") key_ += id;
  if (name == "priority") key_ += std::to_string(row.priority);
  if (name == "arrival") append(std::max(row.arrival.value_or(at_the_start), {}));
  if (name == "runtime") append(row.runtime);
  if (name == "estimate" && row.estimate > core::Duration::zero()) append(row.estimate);
  if (name == "timeout" && row.timeout > core::Duration::zero()) append(row.timeout);
  key_.push_back('\0');
}

Trace TraceBuilder::finish() {
  core::Duration first = core::Duration::max();
  for (const Trace::Job& job : trace_.jobs) {
    if (job.arrival != at_the_start) first = std::min(first, job.arrival);
  }
  const bool has_dates = first != core::Duration::max() && (dated_ || first >= earliest_epoch);
  const core::Duration zero = has_dates ? first : core::Duration::zero();
  if (has_dates) trace_.origin = first;
  for (Trace::Job& job : trace_.jobs)
    job.arrival = job.arrival == at_the_start ? core::Duration::zero() : job.arrival - zero;
  trace_.users = users_.take();
  trace_.label_values = kinds_.take();
  return std::move(trace_);
}

core::Duration checked_runtime(Seconds seconds) {
  if (seconds.count() < 0) throw std::invalid_argument("is negative");
  if (seconds > limits::max_estimate) throw std::invalid_argument("is over a hundred years");
  return std::chrono::round<core::Duration>(seconds);
}

core::Duration checked_arrival(Seconds seconds) {
  if (seconds > limits::max_arrival) {
    throw std::invalid_argument(
        "is over ten thousand years; if it is not in seconds, give its unit, as in --column arrival=NAME:ms");
  }
  return std::chrono::round<core::Duration>(seconds);
}

}  // namespace fairfeed::workload
