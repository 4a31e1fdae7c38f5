// Runs a command of the cluster, such as sbatch or kubectl.
#pragma once

#include "pilot/cluster.h"

namespace fairfeed::pilot {

class Tool {
 public:
  /// Finds the program on the PATH, and passes over a link to this program. Throws text::InputError if there
  /// is none.
  explicit Tool(const std::string& name);

  /// Returns what it prints, or throws a ClusterError. It gets no variable of fairfeed or PostgreSQL, since
  /// sbatch would hand those to the pilot, nor any that would hide a pilot from squeue or make several of
  /// one.
  std::string operator()(Words arguments, std::string_view input = "") const;

 private:
  std::string name_;
  std::string path_;
};

/// Returns the last lines of a program's output as one line, which is short enough for a message.
std::string last_words(std::string_view output);

}  // namespace fairfeed::pilot
