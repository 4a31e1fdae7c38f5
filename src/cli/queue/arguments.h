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
  /// Adds the queue's commands to `app`, and `apply` and `show` to its subcommand `policy`.
  QueueCommands(CLI::App& app, CLI::App& policy);

  /// Adds `submit` alone.
  explicit QueueCommands(CLI::App& app) { add_submit(app); }

  /// Hides the arguments after `--`, which are a job's command, from CLI11, which would treat brackets in
  /// them as lists. Returns the new `argc`.
  int set_aside_command(int argc, char** argv);

  /// Runs the queue command that was parsed, and returns its exit code. Returns nothing if there was none.
  std::optional<int> run();

 private:
  using Command = int (*)(const QueueFlags&);

  CLI::App& add(CLI::App& parent, const std::string& name, const std::string& help, Command command);
  void add_serve(CLI::App& app);
  void add_work(CLI::App& app);
  void add_pilot(CLI::App& app);
  void add_submit(CLI::App& app);
  void add_payload_flags(CLI::App& command);
  void add_job_flags(CLI::App& command);
  void add_contents_flags(CLI::App& command, const std::string& which);
  void add_machine_flags(CLI::App& command);
  void add_shell(CLI::App& app);
  void add_schedules(CLI::App& app);
  void add_machines(CLI::App& app);
  void add_history(CLI::App& app);
  void add_looking(CLI::App& app);
  void add_changing(CLI::App& app);
  void add_admin(CLI::App& app, CLI::App& policy);
  void add_moving(CLI::App& app);

  QueueFlags flags_;
  std::vector<std::pair<CLI::App*, Command>> commands_;
};

}  // namespace fairfeed::cli
