// To a policy, every column of a job is a label, those that fairfeed reads for itself too.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace fairfeed::policy {

/// One of the latter. `id` is the name that its user gave it.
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

/// Any; empty if it has none.
template <class Job>
std::string label_of(const Job& job, std::string_view id, std::string_view name) {
  if (std::optional<std::string> own = own_label(job, id, name)) return std::move(*own);
  const auto found = std::ranges::find_if(job.labels, [&](const auto& label) { return label.first == name; });
  return found == job.labels.end() ? "" : found->second;
}

}  // namespace fairfeed::policy
