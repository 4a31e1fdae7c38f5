#include "boinc/feed/history_file.h"

#include <algorithm>
#include <cmath>
#include <fstream>
#include <utility>

#include <nlohmann/json.hpp>

#include "os/host.h"
#include "text/display.h"

namespace fairfeed::boinc {
namespace {

// A history has faded to a millionth by then.
constexpr int half_lives_kept = 20;

}  // namespace

// The name includes the host, because several machines may share the folder and each run a feeder.
HistoryFile::HistoryFile(const Project& project, const policy::Spec& spec, Log& log)
    : path_(project.folder / ("fairfeed_history_" + os::host_name())), basis_(spec.basis()), log_(log) {
  for (const auto& [name, node] : spec.nodes)
    half_life_ = std::max(half_life_, std::chrono::ceil<core::Duration>(node.sharing.half_life));
  if (std::error_code unreadable; !is_kept() || !std::filesystem::exists(path_, unreadable)) return;

  const std::string shown = text::printable(path_.string());
  try {
    std::ifstream file{path_};
    const nlohmann::json saved = nlohmann::json::parse(file);
    if (saved.at("basis") != basis_) {
      log_(Level::warning, "{} is of a policy that charges differently, so all users start equal", shown);
      return;
    }
    for (const nlohmann::json& one : saved.at("histories")) {
      const Path path{one.at("path").get<std::vector<std::string>>()};
      const double amount = one.at("amount");
      const core::Time as_of{core::Duration{one.at("as_of_us").get<std::int64_t>()}};
      if (amount > 0 && amount < 1e30 && as_of > core::Time{core::Duration::min() / 4} &&
          as_of < core::Time{core::Duration::max() / 4})
        histories_[path] = {amount, as_of};
    }
    log_(Level::normal, "read the history of {} keys from {}", histories_.size(), shown);
  } catch (const std::exception& error) {
    histories_.clear();
    log_(Level::warning, "cannot read {}, so all users start equal: {}", shown,
         text::printable(error.what()));
  }
}

void HistoryFile::save(std::span<const core::Standing> standings) {
  core::Time latest = core::Time{core::Duration::min() / 4};
  for (const core::Standing& standing : standings) {
    if (standing.history.amount <= 0) continue;
    histories_[standing.path] = standing.history;
    latest = std::max(latest, standing.history.as_of);
  }
  std::erase_if(histories_,
                [&](const auto& one) { return (latest - one.second.as_of) / half_lives_kept > half_life_; });

  nlohmann::json all = nlohmann::json::array();
  for (const auto& [path, history] : histories_) {
    all.push_back({{"path", static_cast<const std::vector<std::string>&>(path)},
                   {"amount", history.amount},
                   {"as_of_us", history.as_of.time_since_epoch().count()}});
  }
  std::string contents = nlohmann::json{{"basis", basis_}, {"histories", all}}.dump(
      -1, ' ', false, nlohmann::json::error_handler_t::replace);
  if (contents == written_) return;
  if (replace_file(path_, contents)) {
    written_ = std::move(contents);
  } else if (!std::exchange(has_failed_, true)) {
    log_(Level::warning, "cannot write {}, so a restart will forget what users have had",
         text::printable(path_.string()));
  }
}

}  // namespace fairfeed::boinc
