#include "run/run.h"

#include <unistd.h>

#include <fmt/format.h>

#include "os/account.h"
#include "text/display.h"
#include "text/input_error.h"
#include "text/numbers.h"
#include "text/say.h"
#include "worker/pool_keeper.h"

namespace fairfeed::run {
namespace {

using Phase = worker::PoolKeeper::Phase;

// The slots beyond one per worker hold jobs picked in advance. No shell command is quick enough to need more.
constexpr std::size_t spare_slots = 64;

store::Database& unless_shared(store::Database& queue) {
  if (!store::is_shared(queue)) return queue;
  throw text::InputError(
      "fairfeed: this is a shared queue, whose jobs may be other people's; use `fairfeed submit` and "
      "`fairfeed serve`, or give --queue another");
}

}  // namespace

queue::Options options_for(queue::RunSettings settings) {
  return {.serving = true, .backoff = {}, .run = std::move(settings)};
}

Run::Run(store::Database& queue, queue::RunSettings settings, std::size_t workers)
    : workers_(workers),
      service_(unless_shared(queue), run::options_for(std::move(settings)), queue::Now::read()),
      import_(service_.begin_import({.refuse =
                                         [this](store::Import::Row row, const std::string& problem) {
                                           problems_.add({row.file, row.line}, problem);
                                         },
                                     .pass_over = std::bind_front(&Run::pass_over, this)})) {}

void Run::read(workload::JobFile file) {
  file.usual_user = os::name_of(::geteuid());
  const policy::Spec& spec = service_.rules().spec();
  const std::string& cost = spec.node(spec.root).cost_label;
  if (!cost.empty() && !spec.labels.contains(cost)) file.required.push_back(cost);
  workload::read_jobs(file, problems_, [&](const workload::JobRow& row) {
    import_->add(row, {row.where.file, row.where.line});
  });
}

store::Imported Run::commit() {
  problems_.throw_if_any();
  const store::Imported imported = std::exchange(import_, {})->finish();
  problems_.throw_if_any();
  service_.transaction().commit();
  for (const auto& [column, passed] : passed_over_) {
    text::say(passed.first + (passed.count > 1 ? fmt::format("; the same goes for {}",
                                                             text::format_count(passed.count - 1, "more row"))
                                               : ""),
              text::Severity::warning);
  }
  return imported;
}

void Run::pass_over(store::Import::Row row, std::string_view column, std::string_view value) {
  PassedOver& passed = passed_over_[std::string{column}];
  if (passed.count++ > 0) return;
  passed.first =
      fmt::format("{}:{}: warning: {} {} is {}, so it is only a label and the job does not wait for it",
                  text::printable(row.file), row.line, column, text::quote(value),
                  column == "at" ? "no date or duration" : "not the id of a job in this run");
}

// A job that is picked in advance counts as running, which changes the order under some policies. One worker
// must run the jobs in exactly the order that the simulator predicts, so it then gets no spare slots.
Drained Run::drain(const std::filesystem::path& folder, worker::PoolOptions pool,
                   std::vector<worker::Card> watched_gpus, os::Signals& signals,
                   const std::function<os::Clock::time_point()>& on_idle) {
  worker::GpuWatch gpus{std::move(watched_gpus)};
  service_.open_slots(folder, offer(gpus.in_use()),
                      workers_ == 1 && depends_on_timing() ? 1 : workers_ + spare_slots, false);
  pool.size = std::min(workers_, static_cast<std::size_t>(service_.tallies().total().unfinished));
  worker::PoolKeeper keeper{signals, worker::PoolKeeper::Manner::stops_at_once};
  keeper.start(std::move(pool));
  service_.turn();
  for (os::WaitGroup waits{&keeper, &gpus, &service_};
       keeper.phase() == Phase::working ? !service_.is_finished() : service_.feeder()->out() > 0;
       service_.turn()) {
    waits.sleep(std::min(queue::wake_time(service_.next_timer()), on_idle()));
    service_.set_time(queue::Now::read());
    if (gpus.take_news()) service_.update_slots(offer(gpus.in_use()));
    if (keeper.phase() != Phase::working && !service_.dispatcher().is_draining()) service_.drain();
    if (keeper.phase() != Phase::overdue) continue;
    keeper.pool().kill();
    service_.dismiss_slots();  // a worker outside the pool cannot be killed, so its job is given up
  }
  service_.checkpoint();
  return {keeper.first_signal(), service_.feeder()->counts()};
}

bool Run::depends_on_timing() const {
  return service_.rules().spec().depends_on_timing() || !offer().has.empty() || service_.lookup().has_held();
}

// Each job is reported as a success that took core::first_guess. The clock moves only when no job can start.
void Run::dry_run(const std::function<void(std::span<const job::Launch>)>& visit) {
  const std::size_t at_once = depends_on_timing() ? workers_ : limits::max_slots;
  std::vector<std::string> leases;
  const auto take = [&](std::span<const job::Launch> launches) {
    for (const job::Launch& launch : launches) leases.push_back(launch.lease);
    visit(launches);
  };
  for (service_.turn(); !service_.is_finished(); leases.clear()) {
    const queue::Now now = service_.now();
    service_.poll(offer(), {at_once, {limits::max_lease}, now.steady, [] { return true; }, take});
    service_.turn();
    service_.tidy_workers();
    service_.fail_leases({}, leases, {.started = now.wall, .runtime = core::first_guess});
    if (!leases.empty()) continue;
    core::Duration wait = std::max(service_.next_timer(), now.steady) - now.steady;
    if (wait > core::Duration::zero() && !service_.feeder()->has_waiting())
      wait = service_.next_release().value_or(now.wall) - now.wall;
    service_.set_time({now.steady + wait, now.wall + wait});
  }
}

}  // namespace fairfeed::run
