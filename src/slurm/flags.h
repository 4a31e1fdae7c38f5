// Reads flags in all the spellings that Slurm takes, which are those of getopt_long.
#pragma once

#include <optional>

#include "slurm/call.h"

namespace fairfeed::slurm {

/// The flags of a command, as lists with spaces between the items. An item is a long name, with its letter
/// and a comma before it if it has one. It ends in = if it needs a value, and in =? if it may have one.
struct Grammar {
  std::string used;
  std::string ignored;  ///< These make no difference on one machine, or with no such feature.
  /// These are refused, each list for its own reason.
  std::vector<std::pair<std::string, std::string>> refused;
  /// If set, the first word that is no flag ends the flags, since it names a program that has its own.
  bool ends_at_a_word = false;
};

/// This is thrown when --help or --version has been answered.
struct Answered {};

class Flags {
 public:
  Flags() = default;
  /// Throws a Failure for a flag that is unknown or refused.
  Flags(const Call& call, const Words& words, const Grammar& grammar);

  /// Adds flags that override these, and takes their other words.
  void add(const Flags& later);
  void add(std::string name, std::string value) { given_.emplace_back(std::move(name), std::move(value)); }

  [[nodiscard]] bool has(std::string_view name) const { return value(name).has_value(); }
  /// Returns the last value that the flag was given, which is empty for a flag that takes none.
  [[nodiscard]] std::optional<std::string> value(std::string_view name) const;
  /// Returns the items of all the flag's values, which are lists with commas.
  [[nodiscard]] Words list(std::string_view name) const;
  /// Returns whichever of these was given last, or an empty name.
  [[nodiscard]] std::string last_of(std::initializer_list<std::string_view> names) const;
  /// Throws a Failure unless the value is a whole number of at least `least`.
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name, std::int64_t least = 1) const;

  /// Returns the words that are not flags.
  [[nodiscard]] const Words& words() const { return words_; }
  /// Throws a Failure if there are any.
  void refuse_words() const;

 private:
  std::vector<std::pair<std::string, std::string>> given_;
  Words words_;
};

/// Throws the Failure for a flag's value. `advice` says what to write.
[[noreturn]] void refuse_value(std::string_view flag, std::string_view value, std::string_view advice);

}  // namespace fairfeed::slurm
