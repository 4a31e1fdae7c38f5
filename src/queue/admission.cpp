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
  check_labels(job.labels);
  check_devices(job.need);
}

void refuse_arrival(Engine& engine, const store::JobRecord& job, const std::string& cause) {
  ++engine.writer.tallies().add_to(job.user).unfinished;
  engine.jobs.end(job, feeder::Verdict::failed, "it was refused: " + cause);
}

// Refuses those that would give their user too many streams, and returns the rest.
std::vector<store::JobRecord> within_kinds(Engine& engine, std::vector<store::JobRecord> jobs,
                                           std::span<const std::optional<store::Placed>> placings) {
  if (jobs.empty()) return jobs;
  std::vector<store::JobRecord> assigned = jobs;
  engine.writer.assign(assigned, placings);
  const std::vector<std::string> users = engine.writer.users_with_new_streams();
  const std::vector<std::int64_t> counts = engine.lookup.count_streams(users, false);
  std::map<std::string, std::set<store::StreamId>> near_the_limit;
  for (std::size_t index = 0; index < users.size(); ++index) {
    if (counts[index] + std::ssize(jobs) <= limits::max_streams_of_a_user) continue;
    for (const store::StreamRecord& stream : engine.lookup.streams(engine.writer.grouping(), users[index]))
      near_the_limit[users[index]].insert(stream.id);
  }

  std::vector<store::JobRecord> kept;
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    std::set<store::StreamId>& own = near_the_limit[jobs[index].user];
    if (std::ssize(own) < limits::max_streams_of_a_user) own.insert(assigned[index].stream);
    if (own.contains(assigned[index].stream)) {
      kept.push_back(std::move(jobs[index]));
    } else {
      refuse_arrival(engine, jobs[index], too_many_kinds(jobs[index].user).what());
    }
  }
  return kept;
}

}  // namespace

void Admission::permit(store::JobSpec& job, const Caller& caller) const {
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
    if (engine_.resources().contains(name)) continue;
    const std::vector<std::string_view> known{engine_.resources().begin(), engine_.resources().end()};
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
    throw Refusal(
        Fault::too_many,
        fmt::format("{} would have over {}, the limit for one user; wait for some to run, or cancel some",
                    text::quote(job.user), text::format_count(engine_.max_queued(), "unfinished job")));
  }
  for (const auto& [name, amount] : job.need) {
    if (!engine_.resources().contains(name))
      needed_.set(name + " (awaited)", 1);  // it counts, but is no name for users
  }
  return placed;
} catch (const std::invalid_argument& error) {
  throw Refusal(Fault::invalid, error.what());
}

// The queue's own role is an admin, and any other is like a token that may choose the user. Whatever is wrong
// with one job must not reach the server, which would meet it again at each start.
void take_in_arrivals(Engine& engine) {
  Admission admission{engine};
  std::vector<store::JobRecord> admitted;
  std::vector<std::optional<store::Placed>> placings;
  for (store::JobRecord& job : engine.arrivals.take_some()) {
    try {
      const store::Labels labels = job.labels;
      const Resources need = job.need;
      reread_labels_and_need(job);
      admission.permit(job, {.role = job.trusted ? Role::admin : Role::user, .any_user = true});
      store::Placed placed = admission.place(job);
      admission.learn_resources();
      if (job.labels != labels || job.need != need) engine.arrivals.amend(job);
      placings.emplace_back(std::move(placed));
      admitted.push_back(std::move(job));
    } catch (const store::DatabaseError&) {
      throw;
    } catch (const std::exception& error) {
      refuse_arrival(engine, job, error.what());
    }
  }
  engine.jobs.admit(within_kinds(engine, std::move(admitted), placings));
}

Refusal too_many_kinds(const std::string& user) {
  return {Fault::too_many,
          fmt::format("the jobs of {} would be of over {} kinds, by their needs and the labels "
                      "that the policy reads; round those, or wait for some to run",
                      text::quote(user), limits::max_streams_of_a_user)};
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
