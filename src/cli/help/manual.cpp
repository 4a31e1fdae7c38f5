// Manual pages, in roff.
#include <sstream>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/help/command.h"
#include "cli/output.h"

namespace fairfeed::cli::help {
namespace {

std::string roff(std::string_view text) {
  std::string escaped = text.starts_with('.') ? "\\&" : "";
  for (const char letter : text) {
    switch (letter) {
      case '\\': escaped += "\\e"; break;
      case '-': escaped += "\\-"; break;
      case '\'': escaped += "\\(aq"; break;
      case '`': escaped += "\\(ga"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

std::string synopsis_of(const Command& command) {
  std::string line = fmt::format(R"(\fB{}\fR [\fIOPTION\fR...])", roff(command.joined(" ")));
  for (const Option& argument : command.arguments) {
    const std::string name = fmt::format("\\fI{}\\fR{}", roff(argument.value), argument.repeats ? "..." : "");
    line += argument.is_required ? " " + name : " [" + name + "]";
  }
  return line + (command.children.empty() ? "\n" : " \\fICOMMAND\\fR\n");
}

std::string entries_of(std::string_view heading, const std::vector<Option>& options) {
  std::string section = options.empty() ? "" : fmt::format(".SH {}\n", heading);
  for (const Option& option : options) {
    const std::string names = roff(fmt::to_string(fmt::join(option.names, ", ")));
    section +=
        fmt::format(".TP\n\\fB{}\\fR{}\\fI{}\\fR\n{}\n", names,
                    names.empty() || option.value.empty() ? "" : " ", roff(option.value), roff(option.text));
  }
  return section;
}

// Lines that begin with a space are examples, and stay as they are.
std::string notes_of(const std::string& footer) {
  std::string notes = footer.empty() ? "" : ".SH NOTES\n";
  std::istringstream lines{footer};
  for (std::string line; std::getline(lines, line);) {
    if (line.empty()) {
      notes += ".PP\n";
    } else {
      notes += line.starts_with(' ') ? ".nf\n" + roff(line) + "\n.fi\n" : roff(line) + '\n';
    }
  }
  return notes;
}

std::string page_of(const Commands& commands, const Command& command, std::string_view version) {
  const std::string name = roff(command.joined("-"));
  const std::string own_name = command.words[0] + ": ";
  const std::string summary = command.text.substr(command.text.starts_with(own_name) ? own_name.size() : 0);
  std::string page =
      fmt::format(".TH {0} 1 \"\" \"fairfeed {1}\"\n.nh\n.ad l\n.SH NAME\n{0} \\- {2}\n.SH SYNOPSIS\n{3}",
                  name, version, roff(summary), synopsis_of(command));
  if (!command.children.empty()) page += ".SH COMMANDS\n";
  for (const std::size_t child : command.children)
    page += fmt::format(".TP\n\\fB{}\\fR(1)\n{}\n", roff(commands[child].joined("-")),
                        roff(commands[child].text));
  page += entries_of("ARGUMENTS", command.arguments) + entries_of("OPTIONS", command.options) +
          notes_of(command.footer);
  return command.words.size() == 1
             ? page
             : page + fmt::format(".SH SEE ALSO\n\\fB{}\\fR(1)\n", roff(command.words[0]));
}

}  // namespace

std::string Command::joined(std::string_view between) const {
  return fmt::to_string(fmt::join(words, between));
}

void write_manual(const Commands& commands, const std::filesystem::path& folder, std::string_view version) {
  std::error_code shown_by_the_file;
  std::filesystem::create_directories(folder, shown_by_the_file);
  for (const Command& command : commands) {
    OutputFile file{"DIR", folder / (command.joined("-") + ".1")};
    file.write(page_of(commands, command, version));
    file.commit();
  }
}

}  // namespace fairfeed::cli::help
