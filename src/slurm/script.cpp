#include "slurm/script.h"

#include <fcntl.h>
#include <unistd.h>

#include <sstream>

#include <fmt/format.h>

#include "core/limits.h"
#include "os/descriptor.h"
#include "slurm/options.h"
#include "slurm/values.h"
#include "text/display.h"
#include "text/say.h"
#include "text/utf8.h"

namespace fairfeed::slurm {
namespace {

constexpr std::string_view directive = "#SBATCH";

// Reads one byte more than a script may have.
std::string start_of(int file) {
  std::string bytes(limits::max_job_bytes + 1, '\0');
  std::size_t size = 0;
  for (ssize_t count = 0; (count = ::read(file, bytes.data() + size, bytes.size() - size)) != 0;
       size += static_cast<std::size_t>(count)) {
    if (count < 0) os::throw_errno("cannot read the script");
  }
  bytes.resize(size);
  return bytes;
}

// Splits a line at its spaces, with quotes and backslashes as in a shell. Nothing is expanded.
Words words_in(std::string_view line) {
  Words words;
  char quote = 0;
  bool is_in_a_word = false;
  for (std::size_t at = 0; at < line.size() && (quote != 0 || line[at] != '#'); ++at) {
    const bool is_space = quote == 0 && std::isspace(static_cast<unsigned char>(line[at])) != 0;
    if (!std::exchange(is_in_a_word, !is_space) && !is_space) words.emplace_back();
    if (is_space) continue;
    if (line[at] == '\\' && at + 1 < line.size()) {
      words.back() += line[++at];
    } else if (quote != 0 ? line[at] == quote : line[at] == '"' || line[at] == '\'') {
      quote = quote != 0 ? '\0' : line[at];
    } else {
      words.back() += line[at];
    }
  }
  if (quote != 0) throw Failure(fmt::format("a {} is not closed", quote));
  return words;
}

Flags flags_in(const Call& call, std::string_view line) {
  Flags flags{call, words_in(line.substr(directive.size())), batch_grammar()};
  if (flags.words().empty()) return flags;
  const std::string& word = flags.words()[0];
  if (word == "hetjob" || word == "packjob")
    throw Failure("hetjob is not supported, as a job runs on one machine");
  throw Failure("Invalid directive found in batch script: " + text::printable(word), 255);
}

}  // namespace

std::string read_script(const std::string& path) {
  const int file = path.empty() ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0)
    throw Failure(fmt::format("Unable to open file {}: {}", text::printable(path),
                              std::generic_category().message(errno)));
  std::string script = start_of(os::Descriptor{file, ""}.get());
  const auto refuse = [&](std::string_view cause) {
    throw Failure(fmt::format("{} {}", path.empty() ? "the script" : text::printable(path), cause));
  };
  if (script.empty()) refuse("is empty");
  if (script.starts_with("\xEF\xBB\xBF"))
    refuse("starts with a byte-order mark, which hides its #! line; save it as UTF-8 without one");
  if (script.find('\0') != std::string::npos)
    refuse(
        "has NUL bytes, as a program or a file in UTF-16 does; save it as UTF-8, or use --wrap for a "
        "program");
  if (!script.starts_with("#!"))
    refuse("does not look like a batch script; its first line must be #! and an interpreter, like #!/bin/sh");
  if (script.find("\r\n") != std::string::npos || script.find('\r') < script.find('\n'))
    refuse("has the line ends of Windows or an old Mac; convert them, as with dos2unix");
  if (script.size() > limits::max_job_bytes)
    refuse(fmt::format("has over {} bytes; have a shorter script call it", limits::max_job_bytes));
  return script;
}

// As in Slurm, the directives end at the first line that is neither blank nor a comment.
Flags directives_in(const Call& call, const std::string& name, const std::string& script) {
  Flags flags;
  std::istringstream lines{script};
  bool is_past_them = false;
  int number = 0;
  for (std::string line; std::getline(lines, line);) try {
      ++number;
      const std::string_view bare = text::trimmed(line);
      is_past_them = is_past_them || !(bare.empty() || bare.starts_with('#'));
      if (is_past_them && line.starts_with(directive)) {
        call.warn(fmt::format(
            "{}:{}: this #SBATCH comes after the first command, so as in Slurm it is only a comment", name,
            number));
        break;
      }
      if (line.starts_with(directive)) flags.add(flags_in(call, line));
      if (!is_past_them && (line.starts_with("#PBS ") || line.starts_with("#BSUB ")))
        flags.add("foreign", fmt::format("{}:{}", name, number));
    } catch (const Failure& failure) {
      throw Failure(fmt::format("{}:{}: {}", text::printable(name), number, failure.what()), failure.code);
    }
  return flags;
}

void warn_of_directives(const Words& command, const std::filesystem::path& folder) {
  constexpr std::size_t words_tried = 3;
  Words words = command.size() == 1 ? split(command[0], ' ') : command;
  words.resize(std::min(words.size(), words_tried));
  for (const std::string& word : words) {
    std::error_code absent;
    if (word == "sbatch") return;
    if (!std::filesystem::is_regular_file(folder / word, absent)) continue;
    const int file = ::open((folder / word).c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) continue;
    const std::string start = "\n" + start_of(os::Descriptor{file, ""}.get());
    if (start.find("\n#SBATCH") >= start.find('\0')) continue;
    return text::say(fmt::format("fairfeed: {} has #SBATCH lines, and submit does not read them; to have "
                                 "them obeyed, use the sbatch of `fairfeed slurm-commands`",
                                 text::printable(word)),
                     text::Severity::warning);
  }
}

}  // namespace fairfeed::slurm
