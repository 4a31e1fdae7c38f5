// A stated limit, with a script that meets it.
#pragma once

#include <cstdint>
#include <string>

namespace fairfeed::test {

struct Edge {
  /// With $n set to `count`. It has `rep N TEXT`, which prints the text that often, with & for its number
  /// and @ for a line end.
  [[nodiscard]] std::string script_at(std::int64_t count) const {
    return "n=" + std::to_string(count) +
           R"sh(; rep() { seq "$1" | sed "s~.*~$2~" | tr -d '\n' | tr @ '\n'; }; )sh" + script;
  }

  std::int64_t most;
  std::string script;
  std::string refusal;  ///< a part of what is said of one more
};

}  // namespace fairfeed::test
