// Figures in the text format that Prometheus scrapes.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace fairfeed::text {

class Metrics {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  /// Begins the metric fairfeed_`name`. It is a counter if that ends in _total, and otherwise a gauge.
  Metrics& begin(std::string_view name, std::string_view help);

  /// Adds one series to the metric that was begun last. A label's value may be any bytes.
  Metrics& add(double value, Labels labels = {});

  /// Begins a histogram, and adds one series to it. `counts` has one more bucket than `bounds`, for the rest.
  Metrics& begin_histogram(std::string_view name, std::string_view help);
  void add_histogram(Labels::value_type label, std::span<const double> bounds,
                     std::span<const std::int64_t> counts, double sum);

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  Metrics& begin(std::string_view name, std::string_view help, std::string_view type);
  Metrics& add(std::string_view suffix, double value, Labels labels);

  std::string name_;
  std::string text_;
};

}  // namespace fairfeed::text
