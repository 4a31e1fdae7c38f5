// The /metrics route, which gives the queue's figures in Prometheus's format.
#include "text/metrics.h"

#include "api/access.h"

namespace fairfeed::api {
namespace {

void add_queue_metrics(text::Metrics& metrics, const Json& status, const queue::Meter& meter) {
  metrics.begin("build_info", "The release of the server that leads.")
      .add(1, {{"version", FAIRFEED_VERSION}});
  metrics.begin("paused", "1 while the queue is paused.").add(status.at("paused") == true ? 1 : 0);
  metrics.begin("writable", "0 while the queue cannot be written.")
      .add(status.at("failure").is_null() ? 1 : 0);
  metrics.begin("jobs", "Jobs that have not ended. Held ones count as queued.");
  for (const char* state : {"queued", "running"})
    metrics.add(status.at("total").at(state), {{"state", state}});
  metrics.begin("attempts_total", "Attempts that have ended, by what became of the job.");
  std::size_t verdict = 0;
  for (const char* result : {"requeued", "done", "failed"})
    metrics.add(static_cast<double>(meter.attempts.at(verdict++)), {{"result", result}});
  metrics.begin("run_seconds_total", "The run time of those attempts.").add(seconds(meter.run_time));
  metrics.begin("workers", "Workers that are connected.").add(status.at("workers").at("count"));
  metrics.begin("worker_seats", "Jobs that those can run at once.").add(status.at("workers").at("seats"));
  metrics.begin("users", "Users who have had a job.").add(status.at("user_count"));
  metrics.begin("fairness_ratio", "1 if all users have lately had their share, and down to 0.")
      .add(meter.fairness());
}

void add_user_metrics(text::Metrics& metrics, const Json& users) {
  const auto each = [&](const auto& value_of) {
    for (const Json& user : users) {
      if (const Json value = value_of(user); !value.is_null())
        metrics.add(value, {{"user", user.at("user").get_ref<const std::string&>()}});
    }
  };
  const auto member = [&](const char* name) { each([&](const Json& user) { return user.at(name); }); };
  metrics.begin("user_queued_jobs", "Of the users with the most unfinished jobs.");
  member("queued");
  metrics.begin("user_running_jobs", "Of the same users.");
  member("running");
  metrics.begin("user_share", "Their weight.");
  member("share");
  metrics.begin("user_oldest_wait_seconds", "How long their oldest queued job has waited.");
  member("oldest_wait");
  metrics.begin("user_service_ratio", "What they have lately been served, over what they were entitled to.");
  each([](const Json& user) {
    const double due = user.at("recent").at("entitlement");
    return due > 0 ? Json(user.at("recent").at("service").get<double>() / due) : Json{};
  });
}

void add_handler_metrics(text::Metrics& metrics, const queue::HandlerFigures& handlers) {
  using Figures = queue::HandlerFigures::Figures;
  const auto add_histograms = [&](queue::Histogram Figures::*member) {
    for (const auto& [name, figures] : handlers.all())
      metrics.add_histogram({"handler", name}, queue::Histogram::bounds, (figures.*member).counts,
                            (figures.*member).sum);
  };
  const auto add_counts = [&](std::int64_t Figures::*member) {
    for (const auto& [name, figures] : handlers.all())
      metrics.add(static_cast<double>(figures.*member), {{"handler", name}});
  };
  if (handlers.all().empty()) return;
  metrics.begin_histogram("handler_wait_seconds",
                          "How long a handler's jobs waited for their first attempts.");
  add_histograms(&Figures::wait);
  metrics.begin_histogram("handler_run_seconds", "How long its attempts ran.");
  add_histograms(&Figures::run);
  metrics.begin("handler_failed_attempts_total", "Its attempts that failed, timed out or lost their worker.");
  add_counts(&Figures::failed_attempts);
  metrics.begin("handler_failed_jobs_total", "Its jobs that failed with no retry left.");
  add_counts(&Figures::failed_jobs);
}

}  // namespace

Result show_metrics(Call& call) {
  call.service.sample_if_due();
  const Json status = status_json(call, call.service.tallies().users(limits::max_users_in_metrics, 0));
  text::Metrics metrics;
  add_queue_metrics(metrics, status, call.service.meter());
  add_user_metrics(metrics, status.at("users"));
  add_handler_metrics(metrics, call.service.handler_figures());
  return Reply{200, metrics.text(), false};
}

}  // namespace fairfeed::api
