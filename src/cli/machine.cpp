#include "cli/machine.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "cli/flag.h"
#include "job/codec.h"
#include "job/fields.h"
#include "os/machine.h"
#include "queue/admission.h"
#include "queue/capacity.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/say.h"
#include "text/utf8.h"
#include "worker/cgroup.h"
#include "worker/devices.h"

namespace fairfeed::cli {
namespace {

Resources amounts_in(const job::Json& written) try {
  Resources has = job::Fields{job::Json{{"has", written}}, {"has"}}.resources("has");
  queue::check_devices(has);
  return has;
} catch (const job::Refusal& refusal) {
  throw text::InputError("fairfeed: " + text::printable(refusal.what()));
}

}  // namespace

std::map<std::string, std::string> pairs_in(std::string_view flag, const std::vector<std::string>& pairs) {
  std::map<std::string, std::string> all;
  for (const std::string& pair : pairs) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0) refuse_flag(flag, pair, "write NAME=VALUE");
    if (flag != "--label" && pair.find('=', equals + 1) != std::string::npos)
      refuse_flag(flag, pair, "repeat the flag for each resource");
    if (!all.emplace(text::folded(pair.substr(0, equals)), pair.substr(equals + 1)).second)
      refuse_flag(flag, pair, "this name is given twice");
  }
  return all;
}

void warn_of_idle_gpus(const Machine& machine, std::size_t slots) {
  if (slots == 0 || static_cast<double>(slots) >= machine.has["gpus"]) return;
  text::say(fmt::format("fairfeed: this machine has {0} GPUs but runs only {1} at once, so jobs that need "
                        "one GPU will leave some idle; give -j {0} or more",
                        machine.has["gpus"], text::format_count(static_cast<std::int64_t>(slots), "job")),
            text::Severity::warning);
}

worker::ProcessOptions enforcing(bool is_wanted) {
  if (!is_wanted) return {};
  const worker::Enforcement enforcement = worker::prepare_to_enforce();
  text::say("fairfeed: " + text::printable(enforcement.description));
  return {.enforces = true, .cgroup = enforcement.cgroup};
}

Resources parse_amounts(const std::vector<std::string>& flags) {
  return amounts_in(job::Json(pairs_in("--has", flags)));
}

Machine parse_has(const std::vector<std::string>& flags, const Resources& usual) {
  job::Json written = job::json_of(usual);
  written.update(job::Json(pairs_in("--has", flags)));
  std::vector<worker::Card> cards;
  try {
    if (written.value("gpus", job::Json{}) == "auto") written["gpus"] = (cards = worker::find_gpus()).size();
  } catch (const std::invalid_argument& error) {
    refuse_flag("--has", "gpus=auto", error.what());
  }
  // CUDA otherwise puts the fastest card first, and nvidia-smi does not.
  if (!cards.empty())
    ::setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID", 1);  // NOLINT(concurrency-mt-unsafe): one thread so far
  const Resources has = amounts_in(written);
  for (const auto& [name, amount] : has) {
    try {
      if (queue::is_device(name)) worker::check_visible_devices(name, static_cast<std::size_t>(amount));
    } catch (const std::invalid_argument& error) {
      refuse_flag("--has", fmt::format("{}={}", name, amount), error.what());
    }
  }
  return {has, cards};
}

Resources usual_resources() {
  return {{"cpus", static_cast<double>(os::usable_cores())},
          {"memory", static_cast<double>(os::usable_memory())}};
}

std::size_t parse_workers(const std::optional<std::string>& flag, std::int64_t least) {
  if (flag) return static_cast<std::size_t>(whole_flag("-j", *flag, least, limits::max_workers));
  return std::min(os::usable_cores(), limits::max_workers);
}

}  // namespace fairfeed::cli
