// Builds the segment's header from the tables in private memory, so that schedulers never see an invalid one.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <vector>

#include "boinc/database/tables.h"
#include "boinc/project.h"
#include "boinc/segment/segment.h"

namespace fairfeed::boinc {

class HeaderImage {
 public:
  /// Creates an image of all zeros, which matches the tables of a new segment.
  explicit HeaderImage(const Layout& layout);

  /// Throws text::InputError if the tables do not fit, or do not suit the project's configuration.
  HeaderImage(const Layout& layout, const Project& project, const Tables& tables, const HostSpeeds& speeds);

  /// Copies only the bytes that differ from `before`, because running schedulers also write to the header.
  void write(const Segment& segment, const HeaderImage& before) const;

 private:
  struct Free {
    void operator()(std::byte* bytes) const { std::free(bytes); }
  };

  [[nodiscard]] Record header() const { return {*layout_, layout_->header(), bytes_.get()}; }
  std::vector<Record> copy(const std::string& table, const Rows& rows,
                           const std::vector<std::size_t>& chosen);
  std::vector<Record> copy(const std::string& table, const Rows& rows);
  void add_apps(const Project& project, const Rows& rows);
  void add_versions(const Tables& tables);

  const Layout* layout_;
  std::unique_ptr<std::byte, Free> bytes_;  // about 26 MB, of which few pages are ever touched
  std::vector<Id> ids_;
};

}  // namespace fairfeed::boinc
