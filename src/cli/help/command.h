// A program's commands and flags as plain values, and the manual pages and completions that are made from
// them.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace fairfeed::cli::help {

struct Option {
  std::vector<std::string> names;  ///< with their dashes; none for an argument
  std::string value;               ///< as FILE; empty for a switch
  std::string text;
  std::vector<std::string> choices;
  bool takes_a_path = false;
  bool is_required = false;
  bool repeats = false;
};

struct Command {
  [[nodiscard]] std::string joined(std::string_view between) const;

  std::vector<std::string> words;  ///< from the program's name on
  std::string text;
  std::string footer;
  std::vector<Option> arguments;
  std::vector<Option> options;
  std::vector<std::size_t> children;
};

/// The program itself is first.
using Commands = std::vector<Command>;

/// `shell` is bash, zsh or fish.
std::string completions(const Commands& commands, std::string_view shell);

/// One page for each command. Throws text::InputError.
void write_manual(const Commands& commands, const std::filesystem::path& folder, std::string_view version);

}  // namespace fairfeed::cli::help
