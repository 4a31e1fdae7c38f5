// The part of the soak that is like a lab: jobs that are preempted, outlive their worker, lose their pilot,
// or come from a schedule.
#pragma once

#include <array>
#include <optional>

#include "fairfeed/queue.h"
#include "support/process.h"
#include "support/scratch.h"

namespace fairfeed::bench {

class LongJobs {
 public:
  /// The default policy, but for how soon it stops a job.
  static std::string policy();

  explicit LongJobs(Queue::Address address);

  /// Returns the jobs to submit in this second of the soak.
  std::vector<Queue::Job> jobs_at(std::int64_t second);
  /// Kills the machine's `fairfeed work` and starts another, or evicts the pilot and starts another.
  void replace_worker(bool is_the_pilot);
  void end_schedule() const;

  /// Prints what befell the jobs, and returns how many there were. Throws if one did not run to its end.
  [[nodiscard]] std::int64_t account() const;

 private:
  [[nodiscard]] std::vector<std::string> lines_in(const char* file) const;

  Queue::Address address_;
  test::Scratch folder_;
  std::array<std::optional<test::Process>, 2> workers_;
  std::int64_t submitted_ = 0;
  int replacements_ = 0;
};

}  // namespace fairfeed::bench
