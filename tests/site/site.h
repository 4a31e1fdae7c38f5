// A BOINC project to feed: its folder, its database and its feeder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "site/server.h"

namespace fairfeed::test {

struct Batch {
  std::int64_t user = 0;  ///< 0 for jobs outside any batch
  std::int64_t jobs = 1;
  std::int64_t app = 1;
  std::int64_t priority = 0;
  double flops = 1e12;
  double memory = 0;
  std::int64_t copies = 1;  ///< results of each workunit
};

/// It has one platform, and the apps 1 "x" and 2 "y", with a version each.
class Site {
 public:
  struct Options {
    std::optional<std::filesystem::path> boinc;  ///< a built tree, for its schema and its programs
    Server::Options server;
  };

  Site(std::filesystem::path folder, const Options& options);
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site();

  /// Writes config.xml, with these elements last in <config>.
  void configure(const std::string& elements) const;

  boinc::Rows sql(const std::string& statement) { return database_.query(statement); }
  std::int64_t number(const std::string& query) { return sql(query)[0].whole(0U); }
  std::vector<std::int64_t> numbers(const std::string& query);

  void add_user(std::int64_t id, double quota, const std::string& name = "");

  /// Returns the batch's id. A workunit and its result have the same id, until one has had several copies.
  std::int64_t submit(const Batch& batch);

  enum class Until : std::uint8_t { made, ready };

  /// Runs it as bin/start does, in a folder below the project's, and waits for its segment.
  /// With no `program`, that is fairfeed-boinc.
  Process& start_feeder(std::vector<std::string> flags = {}, const std::string& program = "",
                        Until until = Until::ready);
  void kill_feeder() { feeder_.reset(); }
  Process& feeder() { return feeder_.value(); }

  /// With SIGHUP. Returns its exit code.
  int stop_feeder();

  [[nodiscard]] std::string log() const;
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] int key() const { return key_; }
  Server& server() { return server_; }

 private:
  void run_script(const std::filesystem::path& file);

  std::filesystem::path folder_;
  bool has_programs_;
  int key_;
  Server server_;
  boinc::Log quiet_{0};
  boinc::Connection database_{Server::login(), quiet_};
  std::optional<Process> feeder_;
};

}  // namespace fairfeed::test
