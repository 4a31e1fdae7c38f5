#include "cli/load.h"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "cli/input.h"
#include "cli/say.h"
#include "cli/unused.h"
#include "core/limits.h"
#include "policy/classifier.h"
#include "policy/label_of.h"
#include "store/run/run_journal.h"
#include "store/run/submission.h"
#include "store/run/tally.h"
#include "store/shared/settings.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "workload/job_file.h"

namespace fairfeed::cli {
namespace {

store::NewJob to_store(const workload::Job& job) {
  return {.id = job.id,
          .user = job.user,
          .command = job.command,
          .priority = job.priority.value_or(0),
          .timeout = job.timeout.value_or(core::Duration{}),
          .retries = job.retries.value_or(0),
          .batch = job.batch,
          .labels = job.labels,
          .file = job.where.file,
          .line = job.where.line,
          .decimal_mark = static_cast<char>(job.mark)};
}

class Loading {
 public:
  Loading(store::Database& queue, const policy::Spec& spec)
      : spec_(spec),
        classifier_(spec),
        submission_(queue, store::Submission::Mode::resume),
        limits_names_(queue.brand() == store::Brand::postgres) {}

  void read(Input& input) {
    workload::JobFile file{input.name(), [&](std::span<char> buffer) { return input.read(buffer); }};
    const std::string cost = spec_.node(spec_.root).cost_label;
    if (!cost.empty() && !spec_.labels.contains(cost)) file.required.push_back(cost);
    workload::read_jobs(file, problems_, [&](const workload::Job& job) { add(to_store(job)); });
  }

  store::Submitted commit() {
    problems_.throw_if_any();
    submission_.regroup(classifier_.signature(), [&](const store::NewJob& job) { return place(job); });
    problems_.throw_if_any();
    return submission_.commit();
  }

 private:
  void add(store::NewJob job) {
    if (limits_names_ &&
        std::max({job.id.size(), job.user.size(), job.batch.size()}) > limits::max_indexed_bytes) {
      return problems_.add(
          {job.file, job.line},
          fmt::format("in PostgreSQL an id, a user or a batch has at most {} bytes; shorten it",
                      limits::max_indexed_bytes));
    }
    std::optional<store::Placing> placing = place(job);
    if (!placing) return;
    job.placing = std::move(*placing);
    try {
      submission_.add(job);
    } catch (const store::IdTaken& error) {
      problems_.add({job.file, job.line}, error.what());
    }
  }

  std::optional<store::Placing> place(const store::NewJob& job) {
    try {
      auto [keys, sort, cost, estimate] =
          classifier_.classify({[&](std::string_view name) { return policy::label_of(job, job.id, name); },
                                text::DecimalMark{job.decimal_mark}});
      return store::Placing{std::move(keys), sort, cost, estimate};
    } catch (const std::invalid_argument& error) {
      problems_.add({job.file, job.line}, error.what());
      return std::nullopt;
    }
  }

  const policy::Spec& spec_;
  policy::Classifier classifier_;
  store::Submission submission_;
  bool limits_names_;
  workload::Problems problems_;
};

void warn_of_unused(store::Database& queue, const PolicyOptions& options) {
  UnusedNames unused{options.spec};
  std::map<std::string, double> jobless = options.shares;
  store::for_each_stream(queue, [&](const std::vector<std::string>& keys, bool waiting) {
    for (const std::string& key : keys) jobless.erase(key);
    if (waiting) unused.see(keys);
  });
  for (const auto& [user, share] : jobless) say(warning_of_jobless(user));
  for (const std::string& warning : unused.warnings()) say(warning);
}

}  // namespace

void load_jobs(store::Database& queue, const RunOptions& options, os::Signals& signals) {
  if (store::is_shared(queue)) {
    throw text::InputError(
        "fairfeed: this is a shared queue, whose jobs may be other people's; use `fairfeed submit` and "
        "`fairfeed serve`, or give --queue another");
  }
  store::fold_run_journal(queue);
  Loading loading{queue, options.policy.spec};
  for (const std::string& path : options.flags.files) {
    Input input{path, &signals};
    loading.read(input);
  }
  const auto [added, known, unlisted] = loading.commit();
  if (known > 0) {
    say(fmt::format("fairfeed: the queue had {} of these jobs already; {} new", text::format_count(known),
                    text::format_count(added)));
  }
  if (unlisted > 0 && !options.flags.files.empty()) {
    say(fmt::format("fairfeed: the queue also has {} from before; any that are unfinished run too",
                    text::format_count(unlisted, "other job")));
  }
  warn_of_unused(queue, options.policy);
}

}  // namespace fairfeed::cli
