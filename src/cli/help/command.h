// A program's commands and flags as plain values, and the manual pages and completions that are made from
// them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::cli::help {

struct Option {
  std::vector<std::string> names;  ///< the flag's names, with dashes; none for a positional argument
  std::string value;               ///< the value's placeholder, such as FILE; empty for a switch
  std::string text;
  std::vector<std::string> choices;
  bool takes_a_path = false;
  bool is_required = false;
  bool repeats = false;
};

struct Command {
  [[nodiscard]] std::string joined(std::string_view between) const;

  std::vector<std::string> words;  ///< the program's name, then each subcommand down to this one
  std::string text;
  std::string footer;
  std::vector<Option> arguments;
  std::vector<Option> options;
  std::vector<std::size_t> children;
};

/// All the commands of a program. The first is the program itself, and `children` are indexes into this list.
using Commands = std::vector<Command>;

/// Returns the completion script for `shell`, which is bash, zsh or fish.
std::string completions(const Commands& commands, std::string_view shell);

/// Writes one man page for each command into `folder`. Throws text::InputError.
void write_manual(const Commands& commands, const std::filesystem::path& folder, std::string_view version);

}  // namespace fairfeed::cli::help
