// A shared queue as the feeder's Source. Its commit is the Writer's, so it carries the requests that came
// before.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "feeder/source.h"
#include "store/sqlite/shared/jobs.h"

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
      : write_(writer), jobs_(jobs), lookup_(writer.database()), options_(std::move(options)) {}

  std::vector<feeder::News> survey() override;
  std::vector<feeder::News> news() override;
  std::vector<feeder::Row> page(StreamId stream, feeder::Place from, std::size_t limit) override;
  std::vector<core::Standing> standings() override;
  std::vector<feeder::Assignment> commit(const feeder::Changes& changes) override;

 private:
  void record(const feeder::Result& result);
  feeder::Assignment claim(const feeder::Row& row, std::string_view holder);

  Writer& write_;
  Jobs& jobs_;
  Lookup lookup_;
  Options options_;
};

}  // namespace fairfeed::store
