#include "slurm/relay.h"

#include <fcntl.h>
#include <termios.h>
#include <unistd.h>

#include <charconv>
#include <csignal>
#include <iostream>
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "text/say.h"

namespace fairfeed::slurm {
namespace {

// A mark is this, the stream's number, and `mark_end`. A terminal shows nothing for it.
constexpr std::string_view mark_start = "\x1b_fairfeed stream ";
constexpr std::string_view mark_end = "\x1b\\";

void mark(int stream) { print(fmt::format("{}{}{}", mark_start, stream, mark_end)); }

// Runs in a process of its own, so that a job which does not read its input holds nothing else up.
void pass_on_input(int to) try {
  std::int64_t next = 0;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words{line};
    std::int64_t number = 0;
    std::string digits;
    words >> number >> digits;
    if (number < next) continue;
    if (number > next++) {
      ::kill(::getppid(), SIGSYS);
      ::pause();
    }
    std::string bytes;
    for (std::size_t at = 0; at + 2 <= digits.size(); at += 2) {
      unsigned char byte = 0;
      std::from_chars(&digits[at], &digits[at + 2], byte, 16);
      bytes += static_cast<char>(byte);
    }
    if (bytes.empty()) return;
    os::write_all(to, bytes);
  }
} catch (const std::system_error&) {
  // The job has closed its input.
}

}  // namespace

os::Descriptor Pipes::add(std::function<void(std::string_view)> take) {
  os::Pipe pipe = os::make_pipe();
  ::fcntl(pipe.read.get(), F_SETFL, O_NONBLOCK);
  pipes_.emplace_back(std::move(pipe.read), std::move(take));
  return std::move(pipe.write);
}

void Pipes::wait(int other, std::optional<os::Clock::time_point> deadline) {
  std::vector<pollfd> events;
  events.reserve(pipes_.size() + 1);
  for (const auto& [pipe, take] : pipes_) events.push_back({pipe.get(), POLLIN, 0});
  events.push_back({other, POLLIN, 0});
  os::wait_for(events, deadline);
  for (std::size_t index = 0; index < pipes_.size(); ++index) {
    if (events[index].revents != 0) read_some(index);
  }
}

// A pipe holds at most a megabyte, and a process that was left behind may go on writing.
void Pipes::drain() {
  for (std::size_t index = 0; index < pipes_.size(); ++index) {
    for (int reads = 0; reads < 16 && pipes_[index].first && read_some(index);) ++reads;
  }
}

bool Pipes::read_some(std::size_t index) {
  auto& [pipe, take] = pipes_[index];
  std::array<char, 65'536> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): read fills it
  const ssize_t count = ::read(pipe.get(), buffer.data(), buffer.size());
  if (count == 0) pipe.close();
  if (count > 0) take({buffer.data(), static_cast<std::size_t>(count)});
  return count > 0;
}

std::array<os::Descriptor, 3> relay_streams(Pipes& pipes) {
  termios settings{};
  ::tcgetattr(STDIN_FILENO, &settings);
  settings.c_lflag &= ~static_cast<tcflag_t>(ECHO);
  settings.c_oflag &= ~static_cast<tcflag_t>(OPOST);
  ::tcsetattr(STDIN_FILENO, TCSANOW, &settings);
  mark(STDERR_FILENO);

  os::Pipe input = os::make_pipe();
  const pid_t helper = ::fork();
  if (helper < 0) os::throw_errno("cannot pass on the input");
  if (helper == 0) {
    input.read.close();
    pass_on_input(input.write.get());
    ::_exit(0);
  }
  const auto to = [last = std::make_shared<int>(STDERR_FILENO)](int stream) {
    return [last, stream](std::string_view bytes) {
      if (std::exchange(*last, stream) != stream) mark(stream);
      print(bytes);
    };
  };
  return {std::move(input.read), pipes.add(to(STDOUT_FILENO)), pipes.add(to(STDERR_FILENO))};
}

std::string RelayEnd::encode(std::string_view bytes) {
  return fmt::format("{} {:02x}\n", lines_++,
                     fmt::join(std::vector<unsigned char>{bytes.begin(), bytes.end()}, ""));
}

// What comes before the first mark is the terminal's echo of the input.
void RelayEnd::show(std::string_view bytes) {
  constexpr std::size_t mark_size = mark_start.size() + 1 + mark_end.size();
  held_ += bytes;
  const auto pass = [&](std::size_t count) {
    if (stream_ != 0) os::write_all(stream_, std::string_view{held_}.substr(0, count));
    held_.erase(0, count);
  };
  for (std::size_t at = 0; (at = held_.find(mark_start)) != std::string::npos; held_.erase(0, mark_size)) {
    pass(at);
    if (held_.size() < mark_size) return;
    stream_ = held_[mark_start.size()] == '1' ? STDOUT_FILENO : STDERR_FILENO;
  }
  const std::size_t last = held_.rfind(mark_start[0]);
  const bool may_be_a_mark =
      last != std::string::npos && mark_start.starts_with(std::string_view{held_}.substr(last));
  if (stream_ != 0) pass(may_be_a_mark ? last : held_.size());
}

// With no mark the runner never started, and the log says why.
void RelayEnd::finish() const {
  const std::size_t from = stream_ != 0 ? 0 : held_.find("fairfeed: ");
  os::write_all(stream_ != 0 ? stream_ : STDERR_FILENO,
                std::string_view{held_}.substr(from == std::string::npos ? 0 : from));
}

}  // namespace fairfeed::slurm
