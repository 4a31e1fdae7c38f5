// Scripts that complete a program's commands and flags.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/help/command.h"
#include "text/display.h"

namespace fairfeed::cli::help {
namespace {

using text::shell_word;

std::string spaced(const std::vector<std::string>& words) { return fmt::to_string(fmt::join(words, " ")); }

std::string with_escaped(std::string_view text, std::string_view special) {
  std::string escaped;
  for (const char letter : text) {
    if (special.find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string bash_offer(const Option& option) {
  return option.takes_a_path ? "files=1" : "words=" + shell_word(spaced(option.choices));
}

std::string bash_case(const Commands& commands, const Command& command) {
  std::string text = fmt::format("    {})\n      case $previous in\n", shell_word(command.joined(" ")));
  std::vector<std::string> flags;
  for (const Option& option : command.options) {
    flags.insert(flags.end(), option.names.begin(), option.names.end());
    if (!option.value.empty())
      text += fmt::format("        {}) {} ;;\n", fmt::join(option.names, " | "), bash_offer(option));
  }
  Option next = command.arguments.empty() ? Option{} : command.arguments[0];
  for (const std::size_t child : command.children) next.choices.push_back(commands[child].words.back());
  return text +
         fmt::format("        *) if [[ $current == -* ]]; then words={}; else {}; fi ;;\n      esac ;;\n",
                     shell_word(spaced(flags)), bash_offer(next));
}

std::string for_bash(const Commands& commands) {
  std::vector<std::string> names;
  std::string cases;
  for (const Command& command : commands) {
    if (command.words.size() > 1) names.push_back(shell_word(command.joined(" ")));
    cases += bash_case(commands, command);
  }
  return fmt::format(R"sh(_{0}() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}}
  local command='{0}' word words='' files=''
  [[ $previous == = ]] && previous=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $current == = ]] && current=''
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$command $word" in
      *' --') command='' files=1 ;;
      {1}) command+=" $word" ;;
    esac
  done
  case $command in
{2}  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
  [[ -z $files ]] || compopt -o default
}}
complete -F _{0} {0}
)sh",
                     commands[0].words[0], fmt::join(names, " | "), cases);
}

std::string zsh_action(const Option& option) {
  const std::string choices = option.choices.empty() ? " " : "(" + spaced(option.choices) + ")";
  return fmt::format(":{}:{}", with_escaped(option.value, ":"), option.takes_a_path ? "_files" : choices);
}

std::vector<std::string> zsh_specs(const Command& command) {
  std::vector<std::string> specs;
  for (const Option& option : command.options) {
    const std::string rest =
        "[" + with_escaped(option.text, "[]:\\") + "]" + (option.value.empty() ? "" : zsh_action(option));
    for (const std::string& name : option.names) {
      const bool joins = !option.value.empty() && name.starts_with("--");
      specs.push_back(
          shell_word(fmt::format("{}{}{}{}", option.repeats ? "*" : "", name, joins ? "=" : "", rest)));
    }
  }
  for (const Option& argument : command.arguments)
    specs.push_back(shell_word((argument.repeats ? "*" : "") + zsh_action(argument)));
  return specs;
}

std::string zsh_function(const Commands& commands, const Command& command) {
  const std::string name = "_" + command.joined("__");
  const std::string specs = fmt::to_string(fmt::join(zsh_specs(command), " \\\n    "));
  if (command.children.empty()) return fmt::format("{}() {{\n  _arguments \\\n    {}\n}}\n", name, specs);

  std::vector<std::string> children;
  children.reserve(command.children.size());
  for (const std::size_t child : command.children)
    children.push_back(shell_word(commands[child].words.back() + ":" + commands[child].text));
  return fmt::format(R"sh({0}() {{
  local curcontext=$curcontext state line names=({1})
  _arguments -C \
    {2} \
    '1: :{{_describe command names}}' '*:: :->rest' && return
  [[ $state == rest ]] && (( $+functions[{0}__$line[1]] )) && {0}__$line[1]
}}
)sh",
                     name, spaced(children), specs);
}

// The zsh script works both as a file on $fpath and when it is sourced.
std::string for_zsh(const Commands& commands) {
  const std::string& program = commands[0].words[0];
  std::string script = "#compdef " + program + '\n';
  for (const Command& command : commands) script += zsh_function(commands, command);
  return script + fmt::format("if [[ $funcstack[1] == _{0} ]]; then _{0} \"$@\"; else compdef _{0} {0}; fi\n",
                              program);
}

std::string fish_word(std::string_view text) { return "'" + with_escaped(text, "'\\") + "'"; }

std::string fish_offer(const Option& option) {
  if (option.takes_a_path) return " -F";
  return option.choices.empty() ? "" : " -a " + fish_word(spaced(option.choices));
}

std::string fish_flag(const Option& option) {
  std::string flag;
  for (const std::string& name : option.names)
    flag += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
  if (!option.value.empty()) flag += (option.takes_a_path ? " -r" : " -x") + fish_offer(option);
  return flag + " -d " + fish_word(option.text);
}

std::string for_fish(const Commands& commands) {
  const std::string& program = commands[0].words[0];
  std::vector<std::string> names;
  std::string lines;
  for (const Command& command : commands) {
    names.push_back(command.joined("/"));
    const std::string start = fmt::format("complete -c {0} -n '__{0}_at {1}'", program, names.back());
    for (const std::size_t child : command.children)
      lines += fmt::format("{} -a {} -d {}\n", start, commands[child].words.back(),
                           fish_word(commands[child].text));
    for (const Option& argument : command.arguments) {
      if (!fish_offer(argument).empty()) lines += start + fish_offer(argument) + '\n';
    }
    for (const Option& option : command.options) lines += start + fish_flag(option) + '\n';
  }
  return fmt::format(R"sh(function __{0}_at
  set -l command {0}
  for word in (commandline -opc)[2..]
    contains -- $command/$word {1}; and set command $command/$word
  end
  test $command = $argv[1]
end
complete -c {0} -f
{2})sh",
                     program, spaced(names), lines);
}

}  // namespace

std::string completions(const Commands& commands, std::string_view shell) {
  if (shell == "bash") return for_bash(commands);
  return shell == "zsh" ? for_zsh(commands) : for_fish(commands);
}

}  // namespace fairfeed::cli::help
