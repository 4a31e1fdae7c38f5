#include "cli/bars.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "cli/forecast.h"
#include "cli/terminal.h"
#include "text/display.h"
#include "text/numbers.h"
#include "text/table.h"
#include "worker/output.h"

namespace fairfeed::cli {
namespace {

constexpr std::chrono::milliseconds frame_every{100};

std::string bar(const store::UserTally& user, std::size_t width) {
  return terminal::bar(static_cast<double>(user.jobs - user.left()) / static_cast<double>(user.jobs), width);
}

}  // namespace

bool Bars::wanted(const RunOptions& options) {
  struct stat output {};
  const bool piped = !options.flags.json && ::fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
  return terminal::can_draw() && !piped;
}

Bars::Bars(const RunOptions& options, const std::filesystem::path& queue, std::vector<store::UserTally> users)
    : options_(options), output_lock_(worker::output_lock(queue)), users_(std::move(users)) {
  for (store::UserTally& user : users_) by_name_.emplace(user.user, &user);
}

Bars::~Bars() {
  if (terminal::in_foreground()) terminal::show("\r\x1b[J");
}

void Bars::count(const job::Event& event) {
  if (!event.ran && !job::is_final(event.to)) return;
  store::UserTally& tally = *by_name_.at(event.user);
  tally.worker_time += event.ran.value_or(core::Duration{});
  worked_ += event.ran.value_or(core::Duration{});
  last_end_ = os::Clock::now();
  if (event.to == job::State::done) ++tally.done;
  if (event.to == job::State::failed) ++tally.failed;
}

os::Clock::time_point Bars::draw() {
  const auto now = os::Clock::now();
  if (now < next_frame_) return next_frame_;
  next_frame_ = now + frame_every;
  const std::unique_lock turn{output_lock_, std::try_to_lock};
  if (!turn || !terminal::in_foreground()) return next_frame_;

  const auto [rows, columns] = terminal::size();
  const std::vector<std::string> lines = frame(rows, columns);
  std::string text = "\r";
  for (const std::string& line : lines) text += text::clipped(line, columns) + "\x1b[K\n";
  terminal::show(fmt::format("{}\x1b[J\x1b[{}A", text, lines.size()));
  return next_frame_;
}

std::vector<std::string> Bars::frame(std::size_t rows, std::size_t columns) const {
  const Forecast forecast{users_, options_.policy.user_sharing(), busy_workers()};
  std::vector<std::vector<std::string>> cells;
  for (const std::size_t index : users_shown(users_.size() <= rows ? rows : rows - 1)) {
    const store::UserTally& user = users_[index];
    const std::optional<core::Duration> left = forecast.time_left(index);
    cells.push_back({text::clipped(user.user, columns / 5), bar(user, std::min<std::size_t>(columns / 3, 40)),
                     text::format_count(user.jobs - user.left()) + "/" + text::format_count(user.jobs),
                     user.left() == 0 ? "finished" : "ETA " + (left ? text::format_duration(*left) : "?"),
                     user.failed == 0 ? "" : text::format_count(user.failed) + " failed"});
  }
  std::vector<std::string> lines = text::align(cells, 2);
  if (lines.size() < users_.size()) {
    lines.push_back("and " + text::format_count(std::ssize(users_) - std::ssize(lines), "more user"));
  }
  return lines;
}

// A limit or a rate can leave workers idle, so then the mean number of busy workers so far is used.
double Bars::busy_workers() const {
  const auto all = static_cast<double>(options_.workers);
  if (!options_.policy.spec.depends_on_timing() || worked_.count() == 0) return all;
  return std::min(all, std::chrono::duration<double>{worked_} / (last_end_ - start_));
}

// If there is no room for every user, those whose jobs have all finished are left out first.
std::vector<std::size_t> Bars::users_shown(std::size_t most) const {
  std::vector<std::size_t> shown;
  for (const bool finished : {false, true}) {
    for (std::size_t i = 0; i < users_.size() && shown.size() < most; ++i) {
      if ((users_[i].left() == 0) == finished) shown.push_back(i);
    }
  }
  std::ranges::sort(shown);
  return shown;
}

}  // namespace fairfeed::cli
