#include "slurm/flags.h"

#include <getopt.h>

#include <fmt/format.h>

#include "slurm/values.h"
#include "text/display.h"

namespace fairfeed::slurm {
namespace {

// A command that submits a job exits with this after a mistake in its flags, and the others with 1.
constexpr int exit_bad_flag = 255;
constexpr int first_long_flag = 256;

struct Flag {
  std::string name;
  char letter = 0;
  int argument = no_argument;
  std::string_view refusal;
};

void add_flags(std::string_view list, std::string_view refusal, std::vector<Flag>& all) {
  for (const std::string& item : split(list, ' ')) {
    const bool has_letter = item[1] == ',';
    const std::size_t from = has_letter ? 2 : 0;
    const int unless_needed = item.ends_with("=?") ? optional_argument : no_argument;
    all.push_back({item.substr(from, item.find('=') - from), has_letter ? item[0] : '\0',
                   item.ends_with('=') ? required_argument : unless_needed, refusal});
  }
}

std::string listed(std::string_view list) {
  constexpr std::size_t columns = 100;
  std::vector<Flag> flags;
  add_flags(list, "", flags);
  std::string text;
  std::string line = " ";
  for (const Flag& flag : flags) {
    const std::string item =
        flag.letter != 0 ? fmt::format(" -{}/--{}", flag.letter, flag.name) : " --" + flag.name;
    if (line.size() + item.size() > columns) text += std::exchange(line, " ") + '\n';
    line += item;
  }
  return text + line + '\n';
}

void print_help(const Call& call, const Grammar& grammar) {
  print(fmt::format("This {0} is fairfeed's. These flags mean what they do in Slurm's:\n{1}", call.name,
                    listed(grammar.used)));
  if (!grammar.ignored.empty())
    print("\nThese are ignored, as they make no difference here:\n" + listed(grammar.ignored));
  for (const auto& [list, reason] : grammar.refused)
    print(fmt::format("\nThese are refused, as {}:\n{}", reason, listed(list)));
}

// The tables of getopt_long, which point into `flags`.
struct Tables {
  explicit Tables(const Grammar& grammar) : letters(grammar.ends_at_a_word ? "+:" : "-:") {
    add_flags(grammar.used, "", flags);
    add_flags(grammar.ignored + " help usage V,version", "", flags);
    for (const auto& [list, reason] : grammar.refused) add_flags(list, reason, flags);
    if (std::ranges::count(flags, 'h', &Flag::letter) == 0)
      std::ranges::find(flags, "help", &Flag::name)->letter = 'h';
    for (const Flag& flag : flags) {
      options.push_back(
          {flag.name.c_str(), flag.argument, nullptr, first_long_flag + static_cast<int>(options.size())});
      if (flag.letter != 0)
        letters.append(1, flag.letter).append(static_cast<std::size_t>(flag.argument), ':');
    }
    options.push_back({});
  }

  [[nodiscard]] const Flag& of(int code) const {
    return code >= first_long_flag ? flags.at(static_cast<std::size_t>(code - first_long_flag))
                                   : *std::ranges::find(flags, static_cast<char>(code), &Flag::letter);
  }

  std::vector<Flag> flags;
  std::vector<option> options;
  std::string letters;
};

}  // namespace

Flags::Flags(const Call& call, const Words& words, const Grammar& grammar) {
  const Tables tables{grammar};
  const int exit_code = grammar.ends_at_a_word ? exit_bad_flag : 1;
  Words copies = words;
  copies.insert(copies.begin(), call.name);
  std::vector<char*> argv(copies.size() + 1);
  std::ranges::transform(copies, argv.begin(), [](std::string& word) { return word.data(); });
  optind = 0;
  // NOLINTNEXTLINE(concurrency-mt-unsafe): one thread
  for (int code = 0; (code = ::getopt_long(static_cast<int>(copies.size()), argv.data(),
                                           tables.letters.c_str(), tables.options.data(), nullptr)) != -1;) {
    if (code == 1) {
      words_.emplace_back(optarg);
      continue;
    }
    if (code == ':') throw Failure(fmt::format("--{} needs a value", tables.of(optopt).name), exit_code);
    if (code == '?') {
      const bool is_letter = optopt > 0 && optopt < first_long_flag;
      const std::string flag = is_letter ? std::string{'-', static_cast<char>(optopt)}
                                         : copies.at(static_cast<std::size_t>(optind - 1));
      throw Failure(fmt::format("unrecognized option {}; see {} --help", text::quote(flag), call.name),
                    exit_code);
    }
    const Flag& flag = tables.of(code);
    if (!flag.refusal.empty())
      throw Failure(fmt::format("--{} is not supported, as {}", flag.name, flag.refusal));
    add(flag.name, optarg != nullptr ? optarg : "");
  }
  words_.insert(words_.end(), copies.begin() + optind, copies.end());
  if (has("version")) print("slurm 22.05.0 (fairfeed)\n");
  if (has("help") || has("usage")) print_help(call, grammar);
  if (has("version") || has("help") || has("usage"))
    throw Answered{};  // NOLINT(hicpp-exception-baseclass): it is no error
}

void Flags::add(const Flags& later) {
  given_.insert(given_.end(), later.given_.begin(), later.given_.end());
  words_ = later.words_;
}

std::optional<std::string> Flags::value(std::string_view name) const {
  std::optional<std::string> last;
  for (const auto& [flag, value] : given_) {
    if (flag == name) last = value;
  }
  return last;
}

Words Flags::list(std::string_view name) const {
  Words items;
  for (const auto& [flag, value] : given_) {
    if (flag == name) std::ranges::move(split(value, ','), std::back_inserter(items));
  }
  return items;
}

std::string Flags::last_of(std::initializer_list<std::string_view> names) const {
  std::string last;
  for (const auto& [flag, value] : given_) {
    if (std::ranges::count(names, flag) > 0) last = flag;
  }
  return last;
}

std::optional<std::int64_t> Flags::number(std::string_view name, std::int64_t least) const {
  constexpr std::int64_t most = 1'000'000;
  const std::optional<std::string> written = value(name);
  if (!written) return std::nullopt;
  const std::optional<std::int64_t> found = whole_in(*written);
  if (!found || *found < least || *found > most)
    refuse_value(name, *written, fmt::format("a whole number from {} to {}", least, most));
  return found;
}

void Flags::refuse_words() const {
  if (!words_.empty()) throw Failure("unrecognized argument " + text::quote(words_[0]));
}

void refuse_value(std::string_view flag, std::string_view value, std::string_view advice) {
  throw Failure(fmt::format("Invalid --{} specification {}; write {}", flag, text::quote(value), advice),
                exit_bad_flag);
}

}  // namespace fairfeed::slurm
