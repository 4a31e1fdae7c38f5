// `sbatch`
#include <thread>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "slurm/jobs.h"
#include "slurm/request.h"
#include "slurm/script.h"

namespace fairfeed::slurm {
namespace {

// Returns the highest exit code. A job that did not exit counts as 1.
int await_job(client::Channel& queue, std::int64_t id) {
  queue.outlast_restarts(client::Channel::for_ever);
  const Job first = list_jobs(queue, {{"ids", std::to_string(id)}}).at(0);
  Json request = first.index() ? Json{{"batch", first.at("batch")}} : Json{{"ids", {id}}};
  request.update({{"wait", 30}, {"after", 0}});
  while (!request.at("after").is_null()) {
    request["after"] = queue.post("/v1/wait", request).at("next");
    if (!queue.is_served()) std::this_thread::sleep_for(std::chrono::milliseconds{250});
  }
  int code = 0;
  for (const Job& job : jobs_named(queue, {std::to_string(id)}))
    code = std::max({code, job.exit_status().first, job.state() == "COMPLETED" ? 0 : 1});
  return code;
}

}  // namespace

// The command line overrides the variables, which override the script's directives.
int sbatch(const Call& call) {
  const Flags given{call, call.arguments, batch_grammar()};
  const Words& words = given.words();
  const std::optional<std::string> wrapped = given.value("wrap");
  if (wrapped && !words.empty()) throw Failure("Script arguments not permitted with --wrap option");
  Launch launch{wrapped ? "#!/bin/sh\n" + *wrapped + "\n" : read_script(words.empty() ? "" : words[0])};
  if (!words.empty()) launch.arguments.assign(words.begin() + 1, words.end());

  Flags flags;
  flags.add("job-name", words.empty() ? std::string{wrapped ? "wrap" : "sbatch"}
                                      : std::filesystem::path{words[0]}.filename().string());
  if (!wrapped) flags.add(directives_in(call, words.empty() ? "the script" : words[0], launch.script));
  flags.add(flags_in_variables("SBATCH_"));
  flags.add(given);
  if (flags.has("wrap") && !wrapped)
    throw Failure("--wrap is for the command line, and cannot be a directive");
  if (flags.has("foreign") && !flags.has("ignore-pbs"))
    throw Failure(
        flags.value("foreign").value_or("") +
        ": #PBS and #BSUB lines are not supported; write them as #SBATCH lines, or give --ignore-pbs");

  Words command = words;
  if (!command.empty()) command[0] = std::filesystem::absolute(command[0]).string();
  Request request{call, flags, std::move(launch), fmt::to_string(fmt::join(command, " "))};
  if (flags.has("test-only")) {
    request.forecast();
    return 0;
  }
  const std::int64_t id = request.submit();
  if (flags.has("parsable") || !flags.has("quiet"))
    print(fmt::format("{}{}\n", flags.has("parsable") ? "" : "Submitted batch job ", id));
  return flags.has("wait") ? await_job(call.queue(), id) : 0;
}

}  // namespace fairfeed::slurm
