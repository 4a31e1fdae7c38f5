// `scancel`
#include <csignal>

#include <fmt/format.h>

#include "os/signals.h"
#include "slurm/flags.h"
#include "slurm/jobs.h"
#include "slurm/launch.h"
#include "slurm/values.h"
#include "text/display.h"
#include "text/say.h"

namespace fairfeed::slurm {
namespace {

// A job that has no runner has no steps either, so its first process gets the signal.
void send_signal(const Call& call, const Flags& flags, int signal, Jobs jobs) {
  const bool has_pending =
      std::erase_if(jobs, [](const Job& job) { return job.at("state") != "running"; }) > 0;
  if (jobs.empty() && has_pending) throw Failure("the job has not started, so it cannot be signalled");
  const bool is_for_all = flags.has("full");
  std::optional<int> order = order_for(signal, flags.has("batch"));
  if (is_for_all) order = signal == SIGTERM ? std::optional{order_to_terminate_all} : std::nullopt;
  if (!order && !is_for_all)
    throw Failure("that signal can be sent only to all of a job's processes, with --full");
  const auto is_plain = [&](const Job& job) { return !order || !job.has_a_runner(); };
  Jobs plain;
  std::ranges::copy_if(jobs, std::back_inserter(plain), is_plain);
  std::erase_if(jobs, is_plain);
  change_jobs(call.queue(), "/v1/signal", plain, {{"signal", signal}, {"all", flags.has("full")}});
  change_jobs(call.queue(), "/v1/signal", jobs, {{"signal", order.value_or(0)}});
}

Jobs jobs_to_cancel(const Call& call, const Flags& flags, const Words& ids, const Selection& selection) {
  Jobs jobs = ids.empty() ? unfinished_jobs(call.queue()) : jobs_named(call.queue(), ids);
  for (const Job& job : jobs.size() < ids.size() ? look_at_activity(call.queue(), jobs) : jobs) {
    const bool is_meant = ids.empty() ? !selection.users().empty() && selection.has(job)
                                      : std::ranges::count(ids, job.shown_id()) > 0;
    if (job.is_anothers() && is_meant)
      throw Failure(fmt::format("Kill job error on job id {}: Access/permission denied", job.id()));
  }
  std::erase_if(jobs, [&](const Job& job) {
    return job.is_anothers() || job.has_ended() || !selection.has(job) ||
           (flags.has("state") && !is_among_states(job.state(), flags.list("state")));
  });
  return jobs;
}

}  // namespace

// As in Slurm, an id that is unknown, or whose job has ended, is no error.
int scancel(const Call& call) {
  const Flags flags{call,
                    call.arguments,
                    {"A,account= b,batch f,full jobname= me n,name= w,nodelist= p,partition= q,qos= Q,quiet "
                     "s,signal= t,state= u,user= v,verbose",
                     "M,clusters= cluster= ctld H,hurry",
                     {{"i,interactive R,reservation= wckey=", "fairfeed has nothing like that"}}}};
  Words ids;
  for (const std::string& word : flags.words()) std::ranges::move(split(word, ','), std::back_inserter(ids));
  if (std::ranges::any_of(ids, [](const std::string& id) { return id.find('.') != std::string::npos; }))
    throw Failure("a step cannot be named; give its job's id, with --signal if the job is to go on");
  const std::optional<int> signal = os::signal_named(flags.value("signal").value_or("KILL"));
  if (!signal) throw Failure("Unknown job signal: " + text::printable(flags.value("signal").value_or("")));
  const Selection selection{call, flags};
  if (ids.empty() && selection.is_of_all() && !flags.has("state"))
    throw Failure("No job identification provided");

  const Jobs jobs = jobs_to_cancel(call, flags, ids, selection);
  for (const Job& job : flags.has("verbose") ? jobs : Jobs{})
    text::say(
        fmt::format("scancel: {} job {}", signal == SIGKILL ? "Terminating" : "Signalling", job.shown_id()));
  signal == SIGKILL ? static_cast<void>(change_jobs(call.queue(), "/v1/cancel", jobs))
                    : send_signal(call, flags, *signal, jobs);
  return 0;
}

}  // namespace fairfeed::slurm
