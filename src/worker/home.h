// The folder of a `fairfeed work`, which gives it the same identity and the same jobs after a restart.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "fairfeed/queue.h"
#include "os/descriptor.h"
#include "os/folder.h"

namespace fairfeed::worker {

/// It holds the worker's spool, its jobs' logs and its slots. One worker at a time has it.
class Home {
 public:
  struct Wanted {
    Queue::Address queue;
    std::optional<std::string> name;
    std::optional<std::filesystem::path> parent;  ///< By default it is in this account's state folder.
    bool takes_payloads = false;
    bool is_temporary = false;  ///< With no `parent`, it is then a folder that goes when the worker does.
    int first_number = 1;       ///< With no name, it tries HOST, HOST-2 and so on, starting from this one.
  };

  /// Takes the folder of that name, from a worker that is only finishing its jobs if need be. Throws
  /// text::InputError if it cannot be made, or if a name was given and is in use.
  explicit Home(const Wanted& wanted);

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Returns a name that no other machine's worker has, even if the two machines have the same name.
  [[nodiscard]] const std::string& id() const { return id_; }

  /// Lets a new worker take over the folder, and the jobs that are running.
  void offer_to_a_successor() const;

 private:
  bool try_to_take(const std::filesystem::path& parent, const std::string& name);

  std::optional<os::Folder> temporary_;
  std::filesystem::path folder_;
  std::string name_;
  std::string id_;
  os::Descriptor lock_;
};

}  // namespace fairfeed::worker
