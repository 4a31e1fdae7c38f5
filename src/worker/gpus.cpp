#include "worker/gpus.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>
#include <sstream>
#include <stdexcept>

#include "text/utf8.h"
#include "worker/devices.h"
#include "worker/process.h"

namespace fairfeed::worker {
namespace {

constexpr std::chrono::seconds between_questions{3};

// Starts nvidia-smi, and returns its output, which is empty if it cannot be run. The Pool reaps it.
os::Descriptor query_driver(std::string query) {
  os::Pipe output = os::make_pipe();
  std::array<std::string, 2> words{"nvidia-smi", "--format=csv,noheader"};
  const std::array<char*, 4> arguments{words[0].data(), query.data(), words[1].data(), nullptr};
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.write.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawnp(nullptr, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  return std::move(output.read);
}

// Returns false at the end of the output.
bool read_more(const os::Descriptor& output, std::string& text) {
  std::array<char, 4'096> buffer{};
  const ssize_t count = ::read(output.get(), buffer.data(), buffer.size());
  if (count > 0) text.append(buffer.data(), static_cast<std::size_t>(count));
  return count > 0;
}

// Returns the lines that are like "GPU-1a2b, 7".
std::vector<std::pair<std::string, int>> rows_in(const std::string& text) {
  std::vector<std::pair<std::string, int>> rows;
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells{line};
    std::pair<std::string, int> row;
    if (std::getline(cells, row.first, ',') >> row.second && row.first.starts_with("GPU-"))
      rows.push_back(row);
  }
  return rows;
}

bool is_a_jobs(pid_t pid) {
  while (pid > 1) {
    std::string stat;
    std::getline(std::ifstream{"/proc/" + std::to_string(pid) + "/stat"}, stat, '\0');
    if (stat.find(std::string{" ("} + process_name + ") ") != std::string::npos) return true;
    char state = 0;
    pid = 0;
    std::istringstream{stat.substr(stat.rfind(')') + 1)} >> state >> pid;
  }
  return false;
}

}  // namespace

std::vector<Card> cards_of_the_driver() {
  std::error_code absent;
  const std::filesystem::directory_iterator listed{"/proc/driver/nvidia/gpus", absent};
  std::vector<Card> cards;
  for (const std::filesystem::path& bus : std::set<std::filesystem::path>(begin(listed), end(listed))) {
    Card& card = cards.emplace_back(Card{cards.size()});
    std::ifstream information{bus / "information"};
    for (std::string name, value; std::getline(std::getline(information, name, ':'), value);) {
      if (name == "GPU UUID") card.uuid = text::trimmed(value);
      if (name == "Device Minor") std::istringstream{value} >> card.minor;
    }
  }
  return cards;
}

std::vector<Card> find_gpus() {
  std::string answer;
  for (const os::Descriptor output = query_driver("--query-gpu=uuid,index"); read_more(output, answer);)
    continue;
  std::vector<Card> all;
  for (const auto& [uuid, index] : rows_in(answer)) all.push_back({static_cast<std::size_t>(index), uuid});
  if (all.empty())
    throw std::invalid_argument(
        "nvidia-smi is not installed, or lists no GPU; run it to see why, or give their number instead");
  const std::optional<std::vector<std::string>> visible = visible_gpus();
  if (!visible) return all;
  std::vector<Card> own;
  for (const std::string& name : *visible) {
    const auto card = std::ranges::find_if(all, [&](const Card& one) { return one.is_named(name); });
    if (card == all.end())
      throw std::invalid_argument(
          "CUDA_VISIBLE_DEVICES lists a GPU that nvidia-smi does not; give their number instead");
    own.push_back(*card);
  }
  return own;
}

GpuWatch::GpuWatch(std::vector<Card> cards) : cards_(std::move(cards)) {
  if (!cards_.empty()) ask();
  while (answer_) read_answer();
}

os::Clock::time_point GpuWatch::before_sleep(std::vector<pollfd>& events) {
  if (os::Clock::now() >= next_question_) ask();
  events.push_back({answer_.get(), POLLIN, 0});
  return next_question_;
}

void GpuWatch::after_sleep(std::span<const pollfd> events) {
  if (events[0].revents != 0) read_answer();
}

void GpuWatch::ask() {
  answer_ = query_driver("--query-compute-apps=gpu_uuid,pid");
  next_question_ = os::Clock::time_point::max();
}

void GpuWatch::read_answer() {
  if (read_more(answer_, answer_so_far_)) return;
  answer_.close();
  next_question_ = os::Clock::now() + between_questions;
  std::set<int> used;
  for (const auto& [uuid, pid] : rows_in(std::exchange(answer_so_far_, ""))) {
    const auto card = std::ranges::find(cards_, uuid, &Card::uuid);
    if (card != cards_.end() && !is_a_jobs(pid)) used.insert(static_cast<int>(card - cards_.begin()));
  }
  in_use_ = {{"gpus", {used.begin(), used.end()}}};
  has_news_ = true;
}

}  // namespace fairfeed::worker
