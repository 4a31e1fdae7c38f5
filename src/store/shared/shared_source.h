// A shared queue as the feeder's Source. Its commit is the Writer's, so it carries the requests that came
// before.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "feeder/source.h"
#include "store/shared/far_lines.h"
#include "store/shared/jobs.h"
#include "store/usages.h"

namespace fairfeed::store {

class SharedSource final : public feeder::Source {
 public:
  struct Options {
    std::string basis;
    core::Duration backoff{};                       ///< after a first failure; it doubles with each
    const std::set<std::string>* paused = nullptr;  ///< users, whose pages are empty
    std::function<void(const feeder::News&)> on_news;
  };

  SharedSource(Writer& writer, Jobs& jobs, Options options)
      : write_(writer), jobs_(jobs), lookup_(writer.lookup()), options_(std::move(options)) {}

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  void expect(std::span<const PageWanted> pages) override;
  std::vector<feeder::Row> page(StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override { return usages_.read(); }
  std::vector<feeder::Assignment> commit(const feeder::Changes& changes) override;

 private:
  void hear(const feeder::News& news);
  std::vector<feeder::Assignment> claim(const feeder::Changes& changes);
  void record(std::span<const feeder::Result> results);
  [[nodiscard]] core::Duration backoff_after(int failures) const;

  Writer& write_;
  Jobs& jobs_;
  Lookup lookup_;
  Options options_;
  Usages usages_{write_.database(), options_.basis};
  bool is_far_ = write_.database().brand() == Brand::postgres;
  FarLines far_lines_{write_.database()};
  std::set<StreamId> paused_;
};

}  // namespace fairfeed::store
