// Somebody at a shell, in a folder of their own, with the built programs on their PATH.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "support/process.h"
#include "support/scratch.h"

namespace fairfeed::test {

struct Printed {
  int code = 0;
  std::string out;
  std::string err;

  friend std::ostream& operator<<(std::ostream& stream, const Printed& printed) {
    return stream << "exit " << printed.code << "\nout: " << printed.out << "\nerr: " << printed.err;
  }
};

class User : public testing::Test, protected Scratch {
 protected:
  /// Runs a script to its end. Its $TMPDIR is the folder `tmp`.
  Printed sh(const std::string& script);

  /// Starts one command in the background; `finish` waits for it.
  Process& start(const std::string& command);
  Printed finish();

  /// Waits until the file has `count` lines, and returns them.
  std::vector<std::string> await_lines(const std::string& name, std::size_t count);

  /// A header, and then `row` `count` times with # for its number.
  static std::string table(const std::string& header, const std::string& row, int count);

  /// In a forked process. Its output goes to the files `log`.out and `log`.err.
  [[noreturn]] void become_shell(const std::string& script, const std::string& log) const;

  std::string queue_name = path() / "shared";  ///< each script's $FAIRFEED_QUEUE

 private:
  Printed printed(Process& process, const std::string& log) const;

  std::optional<Process> background_;
};

}  // namespace fairfeed::test
