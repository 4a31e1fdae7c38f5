// The command line of a shared queue's commands.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include <CLI/CLI.hpp>

#include "cli/queue/commands.h"

namespace fairfeed::cli {

class QueueCommands {
 public:
  /// Adds them to `app`, and `apply` and `show` to its command `policy`.
  QueueCommands(CLI::App& app, CLI::App& policy);

  /// Keeps what follows `--` in a submit from the parser, which would read brackets in it. Returns the new
  /// `argc`.
  int set_aside_command(int argc, char** argv);

  /// The exit code, if one of them was asked for.
  std::optional<int> run();

 private:
  using Command = int (*)(const QueueFlags&);

  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& help, Command command);
  void add_serve(CLI::App& app);
  void add_work(CLI::App& app);
  void add_submit(CLI::App& app);
  void add_looking(CLI::App& app);
  void add_changing(CLI::App& app);
  void add_admin(CLI::App& app, CLI::App& policy);
  void add_moving(CLI::App& app);

  QueueFlags flags_;
  std::vector<std::pair<CLI::App*, Command>> commands_;
};

}  // namespace fairfeed::cli
