#include "queue/admission.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "queue/fields.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/spelling.h"

namespace fairfeed::queue {
namespace {

// As a request's would be.
void reread_labels_and_need(store::JobSpec& job) {
  if (job.labels.empty() && job.need.empty()) return;
  const Json written{{"labels", std::map<std::string, std::string>{job.labels.begin(), job.labels.end()}},
                     {"need", Json::parse(store::encode_resources(job.need))}};
  const Fields fields{written, {"labels", "need"}};
  job.labels = fields.labels("labels");
  job.need = fields.resources("need");
}

// What a worker is told of it must fit a slot.
void check_size(const store::JobSpec& job) {
  if (job.folder.size() > limits::max_folder_bytes)
    throw Refusal(Fault::too_large,
                  fmt::format(R"("folder" is over the limit of {} bytes)", limits::max_folder_bytes));
  std::size_t bytes =
      job.command.size() + (job.folder.size() > 100 ? Json(job.folder).dump().size() : job.folder.size());
  for (const auto& [name, value] : job.labels) bytes += name.size() + value.size();
  if (bytes > limits::max_job_bytes) {
    throw Refusal(Fault::too_large,
                  fmt::format("this job has {} bytes, over the limit of {}; put its data in a file", bytes,
                              limits::max_job_bytes));
  }
}

void refuse_arrival(Engine& engine, const store::JobRecord& job, const std::string& cause) {
  ++engine.writer.tallies().add_to(job.user).unfinished;
  engine.jobs.end(job, feeder::Verdict::failed, "it was refused: " + cause);
}

}  // namespace

void Admission::permit(store::JobSpec& job, const Caller& caller) const {
  check_size(job);
  check_labels(job.labels);
  check_devices(job.need);
  if (job.user != caller.name && !caller.chooses_user()) {
    throw Refusal(
        Fault::forbidden,
        fmt::format("you are {}, and only an admin, or a token made with --any-user, may submit as {}",
                    text::quote(caller.name), text::quote(job.user)));
  }

  // What an admin has given the user is theirs whether or not they say it.
  const store::Labels& given = engine_.member(job.user).labels;
  std::erase_if(job.labels,
                [&](const auto& label) { return std::ranges::find(given, label) != given.end(); });
  if (!caller.is_admin()) guard(job);
  for (const auto& label : given) {
    const auto own = std::ranges::find(job.labels, label.first, &store::Labels::value_type::first);
    if (own == job.labels.end()) {
      job.labels.push_back(label);
    } else if (!caller.is_admin()) {
      throw Refusal(Fault::forbidden, fmt::format("an admin has set your {} to {}; leave it out",
                                                  text::quote(label.first), text::quote(label.second)));
    }
  }
}

void Admission::guard(const store::JobSpec& job) const {
  engine_.rules().guard(job, engine_.open_labels());
  for (const auto& [name, amount] : job.need) {
    const std::set<std::string>& offered = engine_.resource_names.offered();
    if (offered.contains(name)) continue;
    const std::vector<std::string_view> known{offered.begin(), offered.end()};
    throw Refusal(Fault::invalid, fmt::format("no worker of this queue has ever had {}; {}",
                                              text::quote(name), text::suggestion(name, known)));
  }
}

store::Placed Admission::place(const store::JobSpec& job) try {
  store::Placed placed = engine_.rules().place(job);
  const auto [queued, fresh] = queued_.try_emplace(job.user);
  if (const store::Tally tally = fresh ? engine_.writer.tallies().of(job.user) : store::Tally{}; fresh)
    queued->second = tally.staged + tally.unfinished;
  if (++queued->second > engine_.max_queued()) {
    const std::int64_t staged = engine_.writer.tallies().of(job.user).staged;
    throw OverQuota(
        fmt::format("{} would have over {}, the limit for one user{}; wait for some to run, or cancel some",
                    text::quote(job.user), text::format_count(engine_.max_queued(), "unfinished job"),
                    staged == 0 ? "" : fmt::format(", with {} being uploaded", text::format_count(staged))),
        job.user);
  }
  for (const auto& [name, amount] : job.need) needed_.insert(name);
  return placed;
} catch (const std::invalid_argument& error) {
  throw Refusal(Fault::invalid, error.what());
}

// The queue's own role is an admin, and any other is like a token that may choose the user. Whatever is wrong
// with one job must not reach the server, which would meet it again at each start.
void take_in_arrivals(Engine& engine) {
  Admission admission{engine};
  std::vector<store::JobRecord> admitted;
  for (store::JobRecord& job : engine.arrivals.take_some()) {
    try {
      const store::Labels labels = job.labels;
      const Resources need = job.need;
      reread_labels_and_need(job);
      admission.permit(job, {.role = job.trusted ? Role::admin : Role::user, .any_user = true});
      admission.place(job);
      admission.learn_resources();
      if (job.labels != labels || job.need != need) engine.arrivals.amend(job);
      admitted.push_back(std::move(job));
    } catch (const store::DatabaseError&) {
      throw;
    } catch (const std::exception& error) {
      refuse_arrival(engine, job, error.what());
    }
  }
  engine.jobs.admit(std::move(admitted));
}

void check_labels(const store::Labels& labels) {
  for (const auto& [name, value] : labels) {
    for (const char* own : {"user", "batch", "id", "command", "priority", "retries", "timeout"}) {
      if (name == own) refuse_field(name, "is a part of the job, and cannot be a label too");
    }
  }
}

void check_devices(const Resources& resources) {
  double devices = 0;
  for (const auto& [name, amount] : resources) {
    if (!is_device(name)) continue;
    if (amount != std::floor(amount) || (devices += amount) > static_cast<double>(limits::max_devices)) {
      refuse_field(name, fmt::format("is a device, so it must be whole, with at most {} in all; an amount is "
                                     "named cpus, memory, disk or *_memory",
                                     limits::max_devices));
    }
  }
}

}  // namespace fairfeed::queue
