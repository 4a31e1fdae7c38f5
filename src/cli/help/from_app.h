// What `fairfeed` and `fairfeed-boinc` share: --log-format, and the commands `completions` and `manual`,
// which read the same definitions as --help.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>

#include <CLI/CLI.hpp>

#include "cli/help/command.h"
#include "os/descriptor.h"
#include "text/say.h"

namespace fairfeed::cli::help {

/// Returns the allowed values for a placeholder of --help, such as FORMAT, or none if any value is allowed.
inline std::vector<std::string> choices_for(std::string_view value) {
  if (value == "FORMAT") return {"text", "json"};
  if (value == "ROLE") return {"user", "worker", "admin"};
  if (value == "SHELL") return {"bash", "zsh", "fish"};
  if (value == "STATE") return {"held", "queued", "running", "done", "failed", "cancelled"};
  return {};
}

inline Option option_from(const CLI::Option& given) {
  constexpr std::array<std::string_view, 7> paths{"FILE", "DIR",     "QUEUE",  "POLICY",
                                                  "JOBS", "PROGRAM", "COMMAND"};
  Option option{.text = given.get_description(),
                .is_required = given.get_required(),
                .repeats = given.get_expected_max() > 1};
  for (const std::string& name : given.get_snames()) option.names.push_back("-" + name);
  for (const std::string& name : given.get_lnames()) option.names.push_back("--" + name);
  const std::string type = given.get_type_name();
  if (option.names.empty()) {
    option.value = given.get_single_name();
  } else if (given.get_items_expected_max() > 0) {
    option.value = type.empty() ? "VALUE" : type;
  }
  const std::string& kind = type.empty() ? option.value : type;
  option.takes_a_path =
      std::ranges::any_of(paths, [&](std::string_view path) { return kind.starts_with(path); });
  option.choices = choices_for(kind);
  return option;
}

inline Commands commands_of(const CLI::App& program) {
  std::vector<const CLI::App*> apps{&program};
  Commands commands{{.words = {program.get_name()}}};
  for (std::size_t at = 0; at < apps.size(); ++at) {
    const CLI::App& app = *apps[at];
    commands[at].text = app.get_description();
    commands[at].footer = app.get_footer();
    for (const CLI::Option* option : app.get_options())
      (option->nonpositional() ? commands[at].options : commands[at].arguments)
          .push_back(option_from(*option));
    for (const CLI::App* child :
         app.get_subcommands([](const CLI::App* any) { return !any->get_group().empty(); })) {
      commands[at].children.push_back(apps.size());
      apps.push_back(child);
      commands.push_back({.words = commands[at].words});
      commands.back().words.push_back(child->get_name());
    }
  }
  return commands;
}

/// Returns a check that a value is among `choices_for(value)`. It does not add the choices to --help.
inline CLI::Validator one_of(std::string_view value) {
  return CLI::IsMember(choices_for(value)).description("");
}

inline void add_log_format(CLI::App& command) {
  command
      .add_option_function<std::string>(
          "--log-format",
          [](const std::string& format) {
            if (format == "json") text::say_in_json();
          },
          "text (default), or json: an object on each line, with time, level and message")
      ->type_name("FORMAT")
      ->check(one_of("FORMAT"));
}

class Helpers {
 public:
  explicit Helpers(CLI::App& program) : program_(program) {
    program.add_subcommand("completions", "Print the script that completes these commands in a shell")
        ->footer("")
        ->add_option("SHELL", shell_, "bash, zsh or fish")
        ->required()
        ->type_name("")
        ->check(one_of("SHELL"));
    program.add_subcommand("manual", "Write the man pages")
        ->footer("")
        ->add_option("DIR", folder_, "The folder for them")
        ->required()
        ->type_name("");
  }

  /// Runs `completions` or `manual`, after the command line is parsed. Returns false if neither was given.
  [[nodiscard]] bool run(std::string_view version) const {
    if (program_.got_subcommand("completions")) {
      os::write_all(STDOUT_FILENO, completions(commands_of(program_), shell_));
    } else if (program_.got_subcommand("manual")) {
      write_manual(commands_of(program_), folder_, version);
    } else {
      return false;
    }
    return true;
  }

 private:
  const CLI::App& program_;
  std::string shell_;
  std::string folder_;
};

}  // namespace fairfeed::cli::help
