#include "report/json.h"

#include <utility>

namespace fairfeed::report {
namespace {

double in_seconds(std::chrono::duration<double> time) { return time.count(); }

void write_common(text::JsonWriter& json, const Figures& figures) {
  json.member("jobs", figures.jobs)
      .member("finish_s", in_seconds(figures.finish))
      .member("throughput_per_s", figures.throughput, 9);
  json.member("mean_wait_s", figures.mean_wait.count(), 12)
      .member("median_wait_s", in_seconds(figures.median_wait));
  json.member("p99_wait_s", in_seconds(figures.p99_wait)).member("max_wait_s", in_seconds(figures.max_wait));
  json.member("mean_bounded_slowdown", figures.mean_bounded_slowdown, 9);
}

}  // namespace

void write_members(text::JsonWriter& json, const UserFigures& figures) {
  write_common(json, figures);
  json.member("service_s", figures.service.count(), 7)
      .member("entitlement_s", figures.entitlement.count(), 7);
}

void write_members(text::JsonWriter& json, const OverallFigures& figures) {
  write_common(json, figures);
  json.member("makespan_s", in_seconds(figures.makespan))
      .member("utilization", figures.utilization, 9)
      .member("fairness", figures.fairness, 7);
}

void write_members(text::JsonWriter& json, const std::vector<Remark>& remarks) {
  for (const bool skipped : {true, false}) {
    json.key(skipped ? "skipped" : "adjusted").begin_object();
    for (const Remark& remark : remarks) {
      if (remark.skipped == skipped && !remark.key.empty()) json.member(remark.key, remark.count);
    }
    json.end_object();
  }
}

void write_classes(text::JsonWriter& json, const sim::ClassFigures& light, const sim::ClassFigures& heavy) {
  for (const auto& [name, figures] : {std::pair{"light", &light}, {"heavy", &heavy}}) {
    write_common(json.key(name).begin_object().member("users", figures->users), *figures);
    json.end_object();
  }
}

std::string as_json(const Results& results) {
  const std::vector<sim::UserId> users = results.busiest_users(results.users.size());
  text::JsonWriter json{text::JsonWriter::Style::spaced};
  json.begin_object().key("policies").begin_array();
  for (const PolicyResult& policy : results.policies) {
    write_members(json.new_line(2).begin_object().member("name", policy.name), policy.metrics);
    if (results.preempts)
      json.member("preemptions", policy.metrics.stops).member("lost_work", policy.metrics.lost_work, 6);
    if (policy.metrics.cut > 0) json.member("ended_at_max_runtime", policy.metrics.cut);
    json.key("users").begin_object();
    for (const sim::UserId user : users) {
      write_members(json.new_line(4).key(results.users[user]).begin_object(), policy.metrics.users[user]);
      json.end_object();
    }
    write_classes(json.end_object().new_line(3), policy.metrics.light, policy.metrics.heavy);
    json.end_object();
  }
  write_members(json.end_array().new_line(1), results.remarks);
  return json.end_object().take() + '\n';
}

}  // namespace fairfeed::report
