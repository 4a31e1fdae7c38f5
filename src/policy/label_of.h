// Reads a job's labels. To a policy every column is a label, even built-in ones such as user and priority.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::policy {

/// Returns the built-in column `name`, or nullopt if it is not one. `id` is the id that the user gave the
/// job.
template <class Job>
std::optional<std::string> own_label(const Job& job, std::string_view id, std::string_view name) {
  if (name == "user") return std::string{job.user};
  if (name == "batch") return std::string{job.batch};
  if (name == "id") return std::string{id};
  if (name == "command") return std::string{job.command};
  if (name == "priority") return std::to_string(job.priority);
  if (name == "retries") return std::to_string(job.retries);
  if (name == "timeout") return job.timeout.count() == 0 ? "" : std::to_string(job.timeout.count()) + "us";
  return std::nullopt;
}

/// Returns the job's built-in column or label `name`, or an empty string if it has none.
template <class Job>
std::string label_of(const Job& job, std::string_view id, std::string_view name) {
  if (std::optional<std::string> own = own_label(job, id, name)) return std::move(*own);
  const auto found = std::ranges::find_if(job.labels, [&](const auto& label) { return label.first == name; });
  return found == job.labels.end() ? "" : found->second;
}

}  // namespace fairfeed::policy
