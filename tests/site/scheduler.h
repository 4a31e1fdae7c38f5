// BOINC's own scheduler, run as a web server would run it. The site must have been made with a built tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "site/site.h"

namespace fairfeed::test {

/// Returns the tree that BOINC_BUILD names, if it is set.
std::optional<std::filesystem::path> boinc_build();

/// What a host tells the scheduler about itself, or is known for.
struct Computer {
  std::string system = "Linux";
  bool asks_for_gpu_jobs = false;
  bool has_low_turnaround = false;
  bool is_one_volunteer = false;  ///< otherwise each request is from a new volunteer
};

class RealScheduler {
 public:
  /// Writes the site's config.xml, with `elements` in it. A request gets at most `most_jobs`.
  RealScheduler(Site& site, std::size_t most_jobs, const std::string& elements = "");

  /// Has a new host ask for work, and returns the results that it was sent.
  std::vector<std::int64_t> request(const Computer& computer);

  /// Returns the reply to the last request.
  [[nodiscard]] std::string reply() const;

 private:
  Site& site_;
  std::int64_t hosts_ = 0;
};

}  // namespace fairfeed::test
