#include "queue/admission.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "job/codec.h"
#include "job/fields.h"
#include "queue/barrier_adder.h"
#include "queue/capacity.h"
#include "queue/run_times.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/spelling.h"

namespace fairfeed::queue {
namespace {

// Validates and normalizes the labels, needs and variables of a job from SQL, with the same parser as for a
// request.
void reread_objects(job::Spec& job) {
  if (job.labels.empty() && job.need.empty() && job.variables.empty()) return;
  using Pairs = std::map<std::string, std::string>;
  const job::Json written{{"labels", Pairs{job.labels.begin(), job.labels.end()}},
                          {"need", job::json_of(job.need)},
                          {"env", Pairs{job.variables.begin(), job.variables.end()}}};
  const job::Fields fields{written, {"labels", "need", "env"}};
  job.labels = fields.labels("labels");
  job.need = fields.resources("need");
  job.variables = fields.variables("env");
}

// Refuses a job whose command, folder and labels would not fit in a shared-memory slot.
void check_size(const job::Spec& job) {
  if (job.folder.size() > limits::max_folder_bytes)
    throw Refusal(Fault::too_large,
                  fmt::format(R"("folder" is over the limit of {} bytes)", limits::max_folder_bytes));
  std::size_t bytes = job.command.size() +
                      (job.folder.size() > 100 ? job::Json(job.folder).dump().size() : job.folder.size());
  for (const auto& [name, value] : job.labels) bytes += name.size() + value.size();
  for (const auto& [name, value] : job.variables) bytes += name.size() + value.size();
  bytes += job.output.size();
  if (bytes > limits::max_job_bytes) {
    throw Refusal(Fault::too_large,
                  fmt::format("this job has {} bytes, over the limit of {}; put its data in a file", bytes,
                              limits::max_job_bytes));
  }
}

// Refuses a job that says it needs longer than the policy would let it run.
void check_length(const job::Spec& job, Duration most) {
  if (most == Duration::zero()) return;
  const Duration length = job.timeout > Duration::zero() ? job.timeout : stated_estimate(job);
  if (length <= most) return;
  throw Refusal(
      Fault::invalid,
      fmt::format("its {} is over the policy's max_runtime of {}; shorten it, or split the job",
                  job.timeout > Duration::zero() ? "timeout" : "estimate", text::format_duration(most)));
}

}  // namespace

void Admission::permit(job::Spec& job, const Caller& caller) const {
  check_size(job);
  check_labels(job.labels);
  check_devices(job.need, Fractions::allowed);
  if (job.user != caller.name && !caller.chooses_user()) {
    throw Refusal(
        Fault::forbidden,
        fmt::format("you are {}, and only an admin, or a token made with --any-user, may submit as {}",
                    text::quote(caller.name), text::quote(job.user)));
  }

  // A job gets the labels that an admin gave its user. Repeating one in the request is not an error.
  drop_given_labels(job);
  if (!caller.is_admin()) guard(job);
  for (const auto& label : configuration_.member(job.user).labels) {
    const auto own = std::ranges::find(job.labels, label.first, &job::Labels::value_type::first);
    if (own == job.labels.end()) {
      job.labels.push_back(label);
    } else if (!caller.is_admin()) {
      throw Refusal(Fault::forbidden, fmt::format("an admin has set your {} to {}; leave it out",
                                                  text::quote(label.first), text::quote(label.second)));
    }
  }
  check_length(job, configuration_.rules().max_runtime_of(job));
}

void Admission::guard(const job::Spec& job) const {
  configuration_.rules().guard(job, configuration_.open_labels());
  for (const auto& [name, amount] : job.need) {
    const std::set<std::string>& offered = configuration_.resource_names().offered();
    if (offered.contains(name)) continue;
    const std::vector<std::string_view> known{offered.begin(), offered.end()};
    throw Refusal(Fault::invalid, fmt::format("no worker of this queue has ever had {}; {}",
                                              text::quote(name), text::suggestion(name, known)));
  }
}

// A priority may have come from an admin's boost, so it is taken away, and not refused.
void Admission::guard_retries(std::span<const store::JobRecord> jobs, const Caller& caller) const {
  const Rules& rules = configuration_.rules();
  std::vector<JobId> raised;
  for (const store::JobRecord& job : jobs) {
    if (job.stream == store::StreamId{}) continue;  // it is checked when it arrives
    if (job.priority > 0 && !rules.allows_priority(job.priority, configuration_.open_labels()))
      raised.push_back(job.id);
    if (job.submitter != caller.name || job.labels.empty()) continue;
    job::Spec chosen = job;
    chosen.priority = 0;
    drop_given_labels(chosen);
    rules.guard(chosen, configuration_.open_labels());
  }
  job::sort_ids(raised);
  for (store::JobIds left = raised; !left.empty();) store_.lifecycle.boost(left, 0);
}

void Admission::drop_given_labels(job::Spec& job) const {
  const job::Labels& given = configuration_.member(job.user).labels;
  std::erase_if(job.labels,
                [&](const auto& label) { return std::ranges::find(given, label) != given.end(); });
}

store::Placement Admission::place(const job::Spec& job) try {
  store::Placement placed = configuration_.rules().place(job);
  const auto [queued, fresh] = queued_.try_emplace(job.user);
  if (const store::Tally tally = fresh ? store_.tallies.of(job.user) : store::Tally{}; fresh)
    queued->second = tally.staged + tally.unfinished;
  if (++queued->second > configuration_.max_queued()) {
    const std::int64_t staged = store_.tallies.of(job.user).staged;
    throw OverQuota(
        fmt::format("{} would have over {}, the limit for one user{}; wait for some to run, or cancel some",
                    text::quote(job.user), text::format_count(configuration_.max_queued(), "unfinished job"),
                    staged == 0 ? "" : fmt::format(", with {} being uploaded", text::format_count(staged))),
        job.user);
  }
  for (const auto& [name, amount] : job.need) needed_.insert(name);
  return placed;
} catch (const std::invalid_argument& error) {
  throw Refusal(Fault::invalid, error.what());
}

// A job inserted by the queue's own database role is checked as an admin's, and any other as if it had an
// --any-user token. An error must fail only its own job, or it would stop the server at every start.
void admit_arrivals(store::Store& store, Configuration& configuration) {
  Admission admission{store, configuration};
  std::vector<store::JobRecord> admitted;
  for (store::JobRecord& job : store.arrivals.take_some()) {
    try {
      const job::Spec as_stored = job;
      reread_objects(job);
      admission.permit(job, {.role = job.trusted ? Role::admin : Role::user, .any_user = true});
      admission.place(job);
      admission.learn_resources();
      BarrierAdder{store, job.submitter, {}, job.id}.add_to(job);
      if (as_stored != job) store.arrivals.amend(job);
      admitted.push_back(std::move(job));
    } catch (const store::DatabaseError&) {
      throw;
    } catch (const std::exception& error) {
      store.lifecycle.end({&job, 1}, job::State::failed, [&](const store::JobRecord&) {
        return std::string{"it was refused: "} + error.what();
      });
    }
  }
  store.lifecycle.admit(admitted);
}

void check_labels(const job::Labels& labels) {
  for (const auto& [name, value] : labels) {
    for (const char* own : {"user", "batch", "id", "command", "priority", "retries", "timeout"}) {
      if (name == own) job::refuse_field(name, "is a part of the job, and cannot be a label too");
    }
  }
}

void check_devices(const Resources& resources, Fractions fractions) {
  double devices = 0;
  for (const auto& [name, amount] : resources) {
    if (!is_device(name)) continue;
    const bool is_a_share = fractions == Fractions::allowed && amount < 1;
    if ((amount != std::floor(amount) && !is_a_share) ||
        (devices += amount) > static_cast<double>(limits::max_devices)) {
      job::refuse_field(
          name, fmt::format("is a device, so it must be whole{}, with at most {} in all; an amount is "
                            "named cpus, memory, disk or *_memory",
                            fractions == Fractions::allowed ? " or below 1" : "", limits::max_devices));
    }
  }
}

}  // namespace fairfeed::queue
