// `srun`. Within a job it runs a step. Anywhere else it submits a job that runs that same srun, and stays
// connected to it.
#include <unistd.h>

#include <csignal>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "client/attachment.h"
#include "os/program.h"
#include "slurm/jobs.h"
#include "slurm/relay.h"
#include "slurm/request.h"
#include "slurm/step.h"
#include "text/display.h"
#include "text/say.h"

namespace fairfeed::slurm {
namespace {

int run_as_a_job(const Call& call, const Flags& given) {
  Flags flags = os::variable("SLURM_JOB_ID") ? Flags{} : flags_in_variables("SLURM_");
  flags.add(given);
  const bool has_terminal = flags.has("pty");
  Request request{call,
                  flags,
                  {.arguments = call.arguments,
                   .streams = has_terminal ? Launch::Streams::on_the_terminal : Launch::Streams::relayed,
                   .runs_once = true},
                  fmt::to_string(fmt::join(flags.words(), " "))};
  if (flags.has("test-only")) {
    request.forecast();
    return 0;
  }
  if (call.queue().get("/v1/status", {{"limit", "0"}}).at("serving") != true)
    throw Failure("no server is running on this queue; start `fairfeed serve`");
  std::vector<int> watched{SIGINT, SIGTERM, SIGWINCH};
  if (!os::is_ignored(SIGHUP)) watched.push_back(SIGHUP);
  os::Signals signals{watched};
  RelayEnd relay;
  const std::int64_t id = request.submit();
  const auto interrupt = [&] {
    text::say("srun: the job is sent SIGINT; press Ctrl-C again to cancel it");
    call.queue().post("/v1/signal", {{"ids", {id}}, {"signal", order_for(SIGINT, false).value()}});
  };
  const client::Attachment relayed{[&](std::string_view bytes) { relay.show(bytes); },
                                   [&](std::string_view bytes) { return relay.encode(bytes); }, interrupt};
  const client::Parting parting =
      client::attach(call.queue(), id, signals, has_terminal ? client::Attachment{print} : relayed);
  relay.finish();
  if (parting.signal != 0) return 128 + parting.signal;

  const Job job{parting.job};
  if (job.state() == "COMPLETED" || job.exit_status().first != 0) return job.exit_status().first;
  text::say(fmt::format("srun: error: job {} is {}: {}", job.id(), job.state(),
                        text::printable(job.at("reason").get<std::string>())));
  return 128 + (job.exit_status().second != 0 ? job.exit_status().second : SIGTERM);
}

}  // namespace

int srun(const Call& call) {
  const Flags flags{call, call.arguments, run_grammar()};
  if (flags.words().empty()) throw Failure("No command given to execute");
  if (flags.value("mpi").value_or("none") != "none")
    throw Failure("--mpi is not supported; start an MPI program with mpirun, which works within a job");
  const std::optional<Allocation> allocation = Allocation::of_this_process();
  if (flags.has("jobid") && (!allocation || flags.value("jobid") != os::variable("SLURM_JOB_ID")))
    throw Failure("--jobid is not supported, as a step can be started only from within its job");
  return allocation ? run_step(call, flags, *allocation) : run_as_a_job(call, flags);
}

}  // namespace fairfeed::slurm
