// Figures in the text format that Prometheus scrapes.
#pragma once

#include <initializer_list>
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

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace fairfeed::text
