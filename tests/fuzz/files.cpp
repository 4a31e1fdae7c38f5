// Job files, traces, policies, the values in them, and what the proxy reads.
#include <algorithm>
#include <cmath>
#include <deque>

#include <fmt/format.h>

#include "policy/build.h"
#include "policy/classifier.h"
#include "policy/draw.h"
#include "policy/read.h"
#include "proxy/keys.h"
#include "proxy/tokens.h"
#include "sim/metrics.h"
#include "targets.h"
#include "text/dates.h"
#include "text/input_error.h"
#include "text/utf8.h"
#include "workload/job_file.h"
#include "workload/trace.h"

namespace fairfeed::fuzz {
namespace {

using namespace std::chrono_literals;

workload::ReadBytes in_pieces(std::string_view bytes, std::size_t piece) {
  return [bytes, piece](std::span<char> buffer) mutable {
    const std::size_t count = bytes.copy(buffer.data(), std::min(buffer.size(), piece));
    bytes.remove_prefix(count);
    return count;
  };
}

void check_for_terminal(std::string_view message) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' && letter != '\n'; };
  require(text::is_utf8(message) && std::ranges::none_of(message, is_control), message);
}

void check_refusal(const text::InputError& error) {
  const std::string_view message = error.what();
  require(message.starts_with("input:"), message);
  check_for_terminal(message);
}

// Empty if it is refused.
std::string jobs_in(std::string_view bytes, std::size_t piece) try {
  std::string all = "jobs:";
  workload::Problems problems;
  workload::read_jobs({"input", in_pieces(bytes, piece)}, problems, [&](const workload::JobRow& job) {
    require(!job.user.empty() && !job.command.empty(), "a job lacks a user or a command");
    all += fmt::format("{} {} {} {} {}", job.where.line, job.user, job.command, job.name, job.batch);
    for (const auto& [name, value] : job.labels) all += name + value;
  });
  problems.throw_if_any();
  require(text::is_utf8(all) && all.find('\0') == std::string::npos, "a job is not text");
  return all;
} catch (const text::InputError& error) {
  check_refusal(error);
  return "";
}

// Those that the policy has a place for.
class Trial {
 public:
  explicit Trial(const policy::Spec& spec) : spec_(spec) {}

  void add(sim::Job job, const policy::JobLabels& labels, core::Duration estimate) try {
    const policy::Classified& placed = placed_.emplace_back(classifier_.classify(labels));
    job.source = static_cast<std::uint32_t>(tasks_.size());
    tasks_.push_back(
        {&subjects_.emplace_back(core::Subject{placed.keys, placed.sort}), 0, placed.cost, {estimate}});
    jobs_.push_back(job);
  } catch (const std::invalid_argument& error) {
    check_for_terminal(error.what());
  }

  void run(std::size_t users) try {
    sim::sort_by_arrival(jobs_);
    const std::vector<core::Share> shares(users);
    const sim::Schedule schedule =
        sim::schedule({rule_of(policy::build(spec_)), jobs_,
                       [&](const sim::Job& job) { return tasks_[job.source]; }, shares, 3});
    require(schedule.by_start.size() == jobs_.size(), "a job that has a place never ran");
    const sim::Metrics metrics = sim::measure(schedule, sim::heavy_users(schedule));
    require(std::isfinite(metrics.fairness + metrics.utilization + metrics.throughput),
            "a figure is no number");
  } catch (const std::invalid_argument& error) {
    require(std::string_view{error.what()}.ends_with("years"), error.what());
  }

 private:
  const policy::Spec& spec_;
  policy::Classifier classifier_{spec_};
  std::deque<policy::Classified> placed_;
  std::deque<core::Subject> subjects_;
  std::vector<sim::Task> tasks_;
  std::vector<sim::Job> jobs_;
};

struct TooLongToFuzz {};

}  // namespace

void job_file(std::string_view bytes) {
  require(jobs_in(bytes, 3) == jobs_in(bytes, 65'536), "a pipe and a file give different jobs");
}

void trace_file(std::string_view bytes) try {
  static const policy::Spec spec = policy::read_policy("policy", R"(
    node.users = { order = "fair_share", by = "user", charge = "work", backfill = "easy", limit = { cpus = 64, memory = "1T" } })");
  const workload::Trace trace = workload::read_trace({"input",
                                                      in_pieces(bytes, 4'096),
                                                      {"cpus", "gpus", "memory", "user"},
                                                      {},
                                                      true,
                                                      [](std::size_t /*jobs*/) { throw TooLongToFuzz{}; }});
  Trial trial{spec};
  for (const workload::Trace::Job& job :
       std::span{trace.jobs}.first(std::min<std::size_t>(trace.jobs.size(), 50))) {
    require(job.arrival >= 0s && job.runtime >= 0s && job.estimate >= 0s, "a time is negative");
    trial.add({job.arrival, job.runtime, trace.kinds.at(job.kind).user},
              {[&](std::string_view name) { return std::string{trace.label(job.kind, name)}; }, trace.mark},
              job.estimate);
  }
  trial.run(trace.users.size());
} catch (const text::InputError& error) {
  check_refusal(error);
} catch (const TooLongToFuzz&) {
}

void single_value(std::string_view bytes) {
  const auto check = [](const auto& parse) {
    try {
      require(std::isfinite(parse()), "a value is no number");
    } catch (const std::invalid_argument& error) {
      check_for_terminal(error.what());
    }
  };
  for (const text::DecimalMark mark : {text::DecimalMark::point, text::DecimalMark::comma}) {
    check([&] { return text::parse_number(bytes, mark); });
    check([&] { return text::parse_duration(bytes, mark).count(); });
    check([&] { return text::parse_size(bytes, mark); });
    check([&] { return text::parse_quantity(bytes, mark); });
    check([&] { return static_cast<double>(workload::parse_priority(bytes, mark)); });
    check([&] { return static_cast<double>(workload::parse_timeout(bytes, mark).count()); });
  }
  check([&] { return text::parse_date(bytes).count(); });
}

void policy_file(std::string_view bytes) try {
  workload::Problems problems;
  const policy::Spec spec = policy::read_policy(
      "input", workload::Lines{"input", in_pieces(bytes, 4'096), problems}.rest(1'000'000));
  check_for_terminal(policy::draw(spec));
  Trial trial{spec};
  for (std::uint32_t job = 0; job < 12; ++job) {
    trial.add({job * 1s, 5s, job % 3},
              {[&](std::string_view name) { return std::to_string((job + name.size()) % 3); }}, job * 1s);
  }
  trial.run(3);
} catch (const text::InputError& error) {
  check_refusal(error);
}

void keys_file(std::string_view bytes) try {
  workload::Problems problems;
  const std::string text = workload::Lines{"input", in_pieces(bytes, 4'096), problems}.rest(1'000'000);
  for (const auto& [hash, holder] : proxy::read_keys("input", text))
    require(hash.size() == proxy::hash_of_key("").size() && !holder->name.empty(), "a key is incomplete");
} catch (const text::InputError& error) {
  check_refusal(error);
}

void model_reply(std::string_view bytes) {
  const auto cost_of = [&](std::size_t piece, bool is_stream) {
    proxy::TokenCount tokens{100};
    for (std::size_t at = 0; at < bytes.size(); at += piece) tokens.read(bytes.substr(at, piece), is_stream);
    tokens.finish();
    return tokens.weighted({});
  };
  for (const bool is_stream : {false, true}) {
    const double cost = cost_of(65'536, is_stream);
    require(std::isfinite(cost) && cost >= 0, "a cost is no amount");
    require(cost == cost_of(3, is_stream), "the cost depends on how the reply was cut up");
  }
}

}  // namespace fairfeed::fuzz
