#include "client/attachment.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>

#include <fmt/core.h>

#include "core/limits.h"
#include "text/display.h"
#include "text/say.h"

namespace fairfeed::client {
namespace {

using namespace std::chrono_literals;
using os::Clock;

// For as long as this exists, every key goes to the job, even Ctrl-C.
class RawTerminal {
 public:
  RawTerminal() : is_a_terminal_(::tcgetattr(STDIN_FILENO, &before_) == 0) {
    termios raw = before_;
    ::cfmakeraw(&raw);
    if (is_a_terminal_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  ~RawTerminal() {
    if (is_a_terminal_) ::tcsetattr(STDIN_FILENO, TCSADRAIN, &before_);
  }

 private:
  termios before_{};
  bool is_a_terminal_;
};

// A command in the background would be stopped for reading its terminal.
bool is_in_front() {
  const pid_t front = ::tcgetpgrp(STDIN_FILENO);
  return front < 0 || front == ::getpgrp();
}

struct Signalled {
  int signal;
};

class RemoteShell {
 public:
  RemoteShell(Channel& channel, std::int64_t job, os::Signals& signals, const Attachment& attachment)
      : channel_(channel), job_(job), signals_(signals), attachment_(attachment) {}

  Json run() {
    await_start();
    std::optional<RawTerminal> raw;
    if (!attachment_.encode) raw.emplace();
    while (show_output()) {
      const Clock::duration pause = Clock::now() < last_activity_ + 3s ? 10ms : 100ms;
      sleep(has_more_ ? 0ms : pause, true);
      send_keys();
    }
    return log_.job();
  }

 private:
  void await_start() {
    for (int looks = 0; log_.job().at("attempt") == 0 && !log_.is_over(); ++looks) {
      if (looks == 10 && log_.job().at("attempt") == 0) text::say(why() + " Ctrl-C gives up.");
      sleep(looks < 10 ? 30ms : 200ms, false);
    }
    if (log_.job().at("state") == "running" && !attachment_.encode) text::say(why());
  }

  std::string why() {
    return "fairfeed: " +
           text::printable(channel_.get(fmt::format("/v1/jobs/{}/why", job_)).at("text").get<std::string>());
  }

  // Returns false once the job has ended, and all its output is shown.
  bool show_output() {
    const std::string bytes = log_.read();
    if (attachment_.encode && log_.has_missed_some())
      throw QueueError(0,
                       "the job printed faster than its output was read, and some was lost past the server's "
                       "--log-limit; have it write to a file");
    attachment_.show(bytes);
    has_more_ = bytes.size() > 4'096;
    if (!bytes.empty()) last_activity_ = Clock::now();
    return !bytes.empty() || !log_.is_over();
  }

  void sleep(Clock::duration most, bool reads_keys) {
    const bool has_room = reads_keys && !has_ended_input_ && keys_.empty() && is_in_front();
    std::array<pollfd, 2> events{{{signals_.fd(), POLLIN, 0}, {has_room ? STDIN_FILENO : -1, POLLIN, 0}}};
    os::wait_for(events, Clock::now() + most);
    if (const int signal = signals_.take().value_or(SIGCHLD); signal == SIGWINCH) {
      next_sending_ = {};
    } else if (signal == SIGINT && reads_keys && attachment_.interrupt &&
               !std::exchange(was_interrupted_, true)) {
      attachment_.interrupt();
    } else if (signal != SIGCHLD) {
      throw Signalled{signal};
    }
    if (events[1].revents == 0) return;
    std::string typed(limits::max_typed_bytes / (attachment_.encode ? Attachment::growth : 1), '\0');
    typed.resize(
        static_cast<std::size_t>(std::max<ssize_t>(::read(STDIN_FILENO, typed.data(), typed.size()), 0)));
    has_ended_input_ = typed.empty();
    if (attachment_.encode) typed = attachment_.encode(typed);
    keys_.assign(typed.begin(), typed.end());
    last_activity_ = Clock::now();
  }

  // Even with no keys, this tells the worker every second that the user is still there. The end of piped
  // input is typed as Ctrl-D, again and again, since a program that is only starting may miss it.
  void send_keys() {
    if (keys_.empty() && Clock::now() < next_sending_) return;
    if (keys_.empty() && has_ended_input_) keys_.push_back('\4');
    winsize size{};
    ::ioctl(STDIN_FILENO, TIOCGWINSZ, &size);
    const Json typing{{"keys", keys_}, {"rows", size.ws_row}, {"columns", size.ws_col}};
    if (channel_.post(fmt::format("/v1/jobs/{}/input", job_), typing).at("taken") != true) return;
    keys_.clear();
    next_sending_ = Clock::now() + 1s;
  }

  Channel& channel_;
  std::int64_t job_;
  os::Signals& signals_;
  const Attachment& attachment_;
  LogReader log_{channel_, job_};
  std::vector<unsigned char> keys_;
  bool has_ended_input_ = false;
  bool has_more_ = false;
  bool was_interrupted_ = false;
  Clock::time_point last_activity_ = Clock::now();
  Clock::time_point next_sending_;
};

}  // namespace

Parting attach(Channel& channel, std::int64_t job, os::Signals& signals, const Attachment& attachment) {
  const auto cancel = [&] {
    channel.outlast_restarts({});
    channel.post("/v1/cancel", {{"ids", {job}}});
  };
  try {
    channel.outlast_restarts(limits::terminal_patience);
    return {RemoteShell{channel, job, signals, attachment}.run()};
  } catch (const Signalled& signalled) {
    cancel();
    return {{}, signalled.signal};
  } catch (...) {
    cancel();
    throw;
  }
}

}  // namespace fairfeed::client
