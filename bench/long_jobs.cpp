#include "long_jobs.h"

#include <csignal>
#include <set>

#include <fmt/core.h>

#include "client/link.h"
#include "policy/read.h"

namespace fairfeed::bench {

std::string LongJobs::policy() {
  return "preemption = { min_runtime = 1, min_runtime_wide = 0, min_wait = 0, max_lost = 1 }\n" +
         std::string{policy::built_in_text("balanced").value()};
}

LongJobs::LongJobs(Queue::Address address) : address_(std::move(address)) {
  // A worker that is root runs the jobs as `nobody`.
  std::filesystem::permissions(folder_.path(), std::filesystem::perms::all);
  folder_.write("token", address_.token);
  for (const bool is_the_pilot : {false, true}) replace_worker(is_the_pilot);
  client::Link{address_}.post(
      "/v1/schedules", {{"name", "tick"},
                        {"cron", "* * * * *"},
                        {"job", {{"command", "echo $FAIRFEED_JOB_ID >>ticks"}, {"folder", folder_.path()}}}});
}

// One user's burst takes all four GPUs, and another's job then comes and wants one.
std::vector<Queue::Job> LongJobs::jobs_at(std::int64_t second) {
  const bool is_a_burst = second % 30 == 0;
  std::vector<Queue::Job> jobs(is_a_burst ? 4 : (second % 30 == 4 ? 1 : 0));
  for (Queue::Job& job : jobs) {
    job = {.command =
               fmt::format("kind=${{CUDA_VISIBLE_DEVICES%-*}}; trap 'echo >>stopped-on-$kind; exit 1' TERM; "
                           "before=$(cat $kind); sleep {} & wait; "
                           "test $before = $(cat $kind) || echo >>outlived-$kind; echo {} >>ended",
                           is_a_burst ? 10 : 2, submitted_),
           .user = is_a_burst ? "heavy" : "light",
           .folder = folder_.path(),
           .key = fmt::format("long {}", submitted_),
           .timeout = std::chrono::seconds{20},
           .need = {{"gpus", 1}},
           .preemptible = is_a_burst};
    ++submitted_;
  }
  return jobs;
}

void LongJobs::replace_worker(bool is_the_pilot) {
  const std::string kind = is_the_pilot ? "pilot" : "machine";
  std::optional<test::Process>& worker = workers_.at(is_the_pilot ? 1 : 0);
  if (worker) {
    worker->send(is_the_pilot ? SIGTERM : SIGKILL);
    worker->wait();
  }
  folder_.write(kind, std::to_string(++replacements_));
  std::filesystem::permissions(folder_.path() / kind, std::filesystem::perms::others_read,
                               std::filesystem::perm_options::add);
  // A job learns where it runs from the name of its GPU.
  std::vector<std::string> command{"/usr/bin/env",
                                   fmt::format("CUDA_VISIBLE_DEVICES={0}-0,{0}-1", kind),
                                   FAIRFEED_PROGRAM,
                                   "work",
                                   "-j2",
                                   "--has=gpus=2",
                                   "--lease=20s",
                                   "--token-file=token",
                                   "--server=" + address_.server,
                                   "--name=" + kind,
                                   "--state=state-of-" + kind};
  if (is_the_pilot) command.insert(command.end(), {"--evictable", "--max-time=1h"});
  worker.emplace([&] {
    std::filesystem::current_path(folder_.path());
    test::become(command, "workers.log");
  });
}

void LongJobs::end_schedule() const {
  client::Link{address_}.send("DELETE", "/v1/schedules", {{"name", "tick"}}, "");
}

std::int64_t LongJobs::account() const {
  const auto distinct_in = [&](const char* file) {
    const std::vector<std::string> lines = lines_in(file);
    return std::ssize(std::set<std::string>{lines.begin(), lines.end()});
  };
  fmt::print(
      "  {} long jobs were acknowledged; {} ran to their end, with {} repeats\n"
      "  {} outlived their machine's worker, {} were stopped on it, and {} on a pilot; the schedule fired {} "
      "times\n",
      submitted_, distinct_in("ended"), std::ssize(lines_in("ended")) - distinct_in("ended"),
      lines_in("outlived-machine").size(), lines_in("stopped-on-machine").size(),
      lines_in("stopped-on-pilot").size(), distinct_in("ticks"));
  if (distinct_in("ended") != submitted_)
    throw std::runtime_error("a long job was lost: " + folder_.read("workers.log"));
  for (const char* file : {"outlived-machine", "stopped-on-machine", "stopped-on-pilot", "ticks"}) {
    if (lines_in(file).empty()) throw std::runtime_error(fmt::format("the soak had no case of {}", file));
  }
  return submitted_ + distinct_in("ticks");
}

std::vector<std::string> LongJobs::lines_in(const char* file) const {
  return test::lines_of(folder_.read(file));
}

}  // namespace fairfeed::bench
