#include "cli/dry_run.h"

#include <utility>

#include <fmt/core.h>

#include "cli/interrupt.h"
#include "cli/load.h"
#include "cli/output.h"
#include "cli/say.h"
#include "core/limits.h"
#include "feeder/feeder.h"
#include "os/folder.h"
#include "policy/build.h"
#include "store/queue.h"
#include "store/run/queue_source.h"
#include "text/display.h"
#include "text/json.h"

namespace fairfeed::cli {
namespace {

// Prints each job, and reports that it succeeded in the time that the core guesses for a job that it knows
// nothing about, so that every job weighs the same.
class Printer final : public feeder::Outlet {
 public:
  Printer(bool json, std::size_t at_once) : json_(json), at_once_(at_once) {
    if (json_) output_.write("{\"order\": [");
  }

  std::vector<feeder::Report> collect() override { return std::exchange(reports_, {}); }
  [[nodiscard]] std::size_t room() const override { return at_once_; }

  void hand_over(std::span<const feeder::Assignment> assignments) override {
    for (const feeder::Assignment& job : assignments) {
      output_.write(json_ ? as_json(job) : as_text(job));
      reports_.push_back({.job = job.job, .attempt = job.attempt, .runtime = core::first_guess});
    }
  }

  void close() {
    if (json_) output_.write("\n]}\n");
    output_.flush();
  }

 private:
  static std::string as_text(const feeder::Assignment& job) {
    return fmt::format("{}\t{}\t{}\n", text::printable(job.user), text::printable(job.id),
                       text::printable(job.command));
  }

  std::string as_json(const feeder::Assignment& job) {
    return fmt::format(R"({}  {{"id": {}, "user": {}, "command": {}}})", std::exchange(separator_, ",\n"),
                       text::json_string(job.id), text::json_string(job.user),
                       text::json_string(job.command));
  }

  bool json_;
  std::size_t at_once_;
  const char* separator_ = "\n";
  BufferedOutput output_;
  std::vector<feeder::Report> reports_;
};

}  // namespace

void dry_run(const RunOptions& options, os::Signals& signals) {
  const os::Folder scratch = os::Folder::temporary();
  store::Database queue = store::open_scratch_queue(scratch.path(), options.flags.queue.value_or(""));
  load_jobs(queue, options, signals);
  const policy::Spec& spec = options.policy.spec;
  if (spec.charges_runtime() || spec.depends_on_timing()) {
    say("fairfeed: run times are not known yet, so this is the order if all jobs take equally long");
  }

  store::QueueSource source{queue, spec.basis()};
  Printer printer{options.flags.json, spec.depends_on_timing() ? options.workers : limits::max_slots};
  feeder::Feeder feeder{policy::build(spec), source, printer, {}};
  for (core::Time now; !feeder.drained();) {
    heed(signals);
    feeder.turn(now);
    if (feeder.out() == 0) now = feeder.next_timer();
  }
  printer.close();
}

}  // namespace fairfeed::cli
