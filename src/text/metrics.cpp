#include "text/metrics.h"

#include <fmt/core.h>

#include "text/utf8.h"

namespace fairfeed::text {
namespace {

// Each invalid byte maps to its own private-use character, so that two different names stay different.
std::string label_value(std::string_view text) {
  constexpr std::int32_t private_area = 0xF700;
  std::string value;
  while (!text.empty()) {
    const auto [code, valid] = take_character(text);
    if (code == '\\' || code == '"' || code == '\n') value += '\\';
    append_utf8(value, code == '\n' ? 'n' : code + (valid ? 0 : private_area));
  }
  return value;
}

}  // namespace

Metrics& Metrics::begin(std::string_view name, std::string_view help) {
  return begin(name, help, name.ends_with("_total") ? "counter" : "gauge");
}

Metrics& Metrics::begin_histogram(std::string_view name, std::string_view help) {
  return begin(name, help, "histogram");
}

void Metrics::add_histogram(Labels::value_type label, std::span<const double> bounds,
                            std::span<const std::int64_t> counts, double sum) {
  double so_far = 0;
  for (std::size_t bucket = 0; bucket < counts.size(); ++bucket) {
    so_far += static_cast<double>(counts[bucket]);
    add("_bucket", so_far,
        {label, {"le", bucket < bounds.size() ? fmt::format("{}", bounds[bucket]) : "+Inf"}});
  }
  add("_sum", sum, {label}).add("_count", so_far, {label});
}

Metrics& Metrics::add(double value, Labels labels) { return add("", value, labels); }

// NOLINTNEXTLINE(bugprone-easily-swappable-parameters): in the order of the lines
Metrics& Metrics::begin(std::string_view name, std::string_view help, std::string_view type) {
  name_ = "fairfeed_" + std::string{name};
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  return *this;
}

Metrics& Metrics::add(std::string_view suffix, double value, Labels labels) {
  text_.append(name_).append(suffix);
  char before = '{';
  for (const auto& [name, text] : labels)
    text_ += fmt::format("{}{}=\"{}\"", std::exchange(before, ','), name, label_value(text));
  text_ += fmt::format("{} {}\n", labels.size() > 0 ? "}" : "", value);
  return *this;
}

}  // namespace fairfeed::text
