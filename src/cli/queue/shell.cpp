// `fairfeed shell`. What is typed goes to the job through the server, and what it prints comes back as its
// log.
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <fmt/core.h>

#include "cli/interrupt.h"
#include "cli/queue/follow.h"
#include "cli/queue/job_flags.h"
#include "client/upload.h"
#include "text/say.h"

namespace fairfeed::cli {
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

class RemoteShell {
 public:
  RemoteShell(Session& session, std::int64_t job, os::Signals& signals)
      : session_(session), job_(job), signals_(signals) {}

  int run() {
    await_start();
    {
      const RawTerminal raw;
      while (show_output()) {
        sleep(Clock::now() < last_activity_ + 3s ? 10ms : 100ms, true);
        send_keys();
      }
    }
    return exit_code_of(log_.job());
  }

 private:
  void await_start() {
    for (int looks = 0; log_.job().at("attempt") == 0 && !log_.is_over(); ++looks) {
      if (looks == 10) {
        text::say("fairfeed: " + shown(session_.get(fmt::format("/v1/jobs/{}/why", job_)).at("text")) +
                  " Ctrl-C gives up.");
      }
      sleep(looks < 10 ? 30ms : 200ms, false);
    }
    if (log_.job().at("state") == "running")
      text::say("fairfeed: " + shown(session_.get(fmt::format("/v1/jobs/{}/why", job_)).at("text")));
  }

  // Returns false once the job has ended, and all its output is shown.
  bool show_output() {
    const std::string bytes = log_.read();
    print(bytes);
    if (!bytes.empty()) last_activity_ = Clock::now();
    return !bytes.empty() || !log_.is_over();
  }

  void sleep(Clock::duration most, bool reads_keys) {
    const bool has_room = reads_keys && !has_ended_input_ && keys_.size() < limits::max_typed_bytes;
    std::array<pollfd, 2> events{{{signals_.fd(), POLLIN, 0}, {has_room ? STDIN_FILENO : -1, POLLIN, 0}}};
    os::wait_for(events, Clock::now() + most);
    if (const int signal = signals_.take().value_or(SIGCHLD); signal == SIGWINCH) {
      next_sending_ = {};
    } else if (signal != SIGCHLD) {
      throw Interrupted{signal};
    }
    if (events[1].revents == 0) return;
    std::array<unsigned char, limits::max_typed_bytes> typed{};
    const ssize_t count = ::read(STDIN_FILENO, typed.data(), typed.size() - keys_.size());
    has_ended_input_ = count <= 0;
    keys_.insert(keys_.end(), typed.begin(), typed.begin() + std::max<ssize_t>(count, 0));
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
    if (session_.post(fmt::format("/v1/jobs/{}/input", job_), typing).at("taken") != true) return;
    keys_.clear();
    next_sending_ = Clock::now() + 1s;
  }

  Session& session_;
  std::int64_t job_;
  os::Signals& signals_;
  LogReader log_{session_, job_};
  std::vector<unsigned char> keys_;
  bool has_ended_input_ = false;
  Clock::time_point last_activity_ = Clock::now();
  Clock::time_point next_sending_;
};

}  // namespace

int open_shell(const QueueFlags& flags) {
  const JobFlags given{flags};
  Json job = flags.command.empty() ? given.with_command(R"(exec "${SHELL:-/bin/sh}")") : given.as_given();
  job["terminal"] = true;
  os::Signals signals = watch_signals({SIGWINCH});
  Session session{flags};
  if (session.get("/v1/status", {{"limit", "0"}}).at("serving") != true)
    throw QueueError(0, "no server is running on this queue; start `fairfeed serve`");
  client::Upload upload{session};
  if (const std::optional<job::Environment> environment = given.environment())
    upload.set_environment(*environment);
  upload.add(job);
  upload.finish();
  try {
    session.outlast_restarts(limits::terminal_patience);
    return RemoteShell{session, upload.ids().at(0), signals}.run();
  } catch (...) {
    session.outlast_restarts(false);
    session.post("/v1/cancel", {{"ids", upload.ids()}});
    throw;
  }
}

}  // namespace fairfeed::cli
