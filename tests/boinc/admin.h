// Somebody who runs a BOINC project, at a shell in its folder.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "boinc/segment/find_layout.h"
#include "site/hosts.h"
#include "site/site.h"
#include "support/manual.h"

namespace fairfeed::test {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;
using Ids = std::vector<std::int64_t>;

class Admin : public Reader {
 protected:
  explicit Admin(const Site::Options& options = {}) : site{path(), options} {}

  void TearDown() override {
    if (!HasFailure()) return;
    const std::string log = site.log();
    std::cerr << "The end of the feeder's log:\n"
              << log.substr(log.size() - std::min<std::size_t>(log.size(), 3'000));
  }

  /// Sends that many jobs, none of them twice.
  void take(const Demand& demand) {
    Hosts hosts{site, demand};
    const Takings& takings = hosts.wait();
    EXPECT_EQ(takings.sent_already, 0);
    EXPECT_EQ(takings.in_two_slots, 0);
  }

  std::int64_t sent_of(std::int64_t user) {
    return site.number(
        fmt::format("select count(*) from result r left join batch b on b.id = r.batch where server_state = "
                    "4 and ifnull(b.user_id, 0) = {}",
                    user));
  }

  std::vector<Slot> in_array() {
    const Slots slots{site};
    const std::lock_guard locked{slots};
    return slots.present();
  }

  Ids results_in_array() {
    Ids ids;
    for (const Slot& slot : in_array()) ids.push_back(slot.result);
    std::ranges::sort(ids);
    return ids;
  }

  std::int64_t slots_of(std::int64_t batch) { return std::ranges::count(in_array(), batch, &Slot::batch); }
  bool is_in_array(std::int64_t result) { return std::ranges::binary_search(results_in_array(), result); }
  bool logs(const std::string& text) {
    return eventually([&] { return site.log().find(text) != std::string::npos; });
  }

  /// What `status` says of a user; null if nothing.
  nlohmann::json status_of(std::int64_t user) {
    const auto status = nlohmann::json::parse(sh("fairfeed-boinc status --json").out);
    for (const nlohmann::json& row : status.at("users")) {
      if (row.at("user") == user) return row;
    }
    return {};
  }

  /// Compiles a program that has the shipped layout's structs, with `from` replaced by `to` in their source.
  void build(const std::string& program, const std::string& from = "", const std::string& to = "",
             const std::string& flags = "-g") {
    const boinc::Layout layout = boinc::find_layout({.name = "master"}, path() / "elsewhere");
    std::string source = "typedef int int32; typedef long int64; typedef void* pointer;\n";
    for (const char* name : {"AVERAGE", "PERF_INFO", "PLATFORM", "APP", "APP_VERSION", "ASSIGNMENT",
                             "WORKUNIT", "WU_RESULT", "SCHED_SHMEM"}) {
      std::map<std::size_t, std::string> members;
      for (const auto& [member, at] : layout.structs.at(name).members) {
        members[at.offset] =
            fmt::format("{} {}{};", at.type, member, at.count == 1 ? "" : fmt::format("[{}]", at.count));
      }
      source += fmt::format("struct {} {{ void method(); static int shared;", name);
      for (const auto& [offset, text] : members) source += text;
      source += "};\n";
    }
    if (!from.empty()) source.replace(source.find(from), from.size(), to);
    write("program.cpp", source + "SCHED_SHMEM* segment; int main() {}\n");
    ASSERT_EQ(sh(fmt::format("{} {} program.cpp -o {}", FAIRFEED_COMPILER, flags, program)).code, 0);
  }

  Site site;
};

inline Ids from_to(std::int64_t first, std::int64_t last) {
  Ids ids;
  for (std::int64_t id = first; id <= last; ++id) ids.push_back(id);
  return ids;
}

}  // namespace fairfeed::test
