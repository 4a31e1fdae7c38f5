#include "client/leases.h"

#include <array>
#include <limits>

#include <nlohmann/json.hpp>

namespace fairfeed::client {
namespace {

// {"jobs": [{"id": 1, "labels": {"a": "b"}, "devices": {"gpus": [0]}}]}
class LeaseReader final : public nlohmann::json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool number_integer(number_integer_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(number_unsigned_t value) override { return number(static_cast<double>(value)); }
  bool number_float(number_float_t value, const string_t& /*written*/) override { return number(value); }

  bool string(string_t& value) override {
    if (is_within("labels", 1)) leases.back().labels[keys_[in_job + 1]] = value;
    if (is_within("lease", 0)) leases.back().token = value;
    if (is_within("user", 0)) leases.back().user = value;
    if (is_within("payload", 0)) leases.back().payload = value;
    return true;
  }

  bool key(string_t& name) override {
    if (depth_ < keys_.size()) keys_.at(depth_) = name;
    if (depth_ == 1) is_of_jobs_ = name == "jobs";
    return true;
  }

  bool start_object(std::size_t /*size*/) override {
    if (++depth_ == in_job && is_of_jobs_) leases.emplace_back();
    return true;
  }

  bool start_array(std::size_t /*size*/) override {
    if (is_within("devices", 1)) leases.back().devices.try_emplace(keys_[in_job + 1]);
    ++depth_;
    return true;
  }

  bool end_object() override { return depth_-- > 0; }
  bool end_array() override { return depth_-- > 0; }

  bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    return false;
  }

  std::vector<Queue::Lease> leases;

 private:
  static constexpr std::size_t in_job = 3;

  [[nodiscard]] bool is_within(std::string_view member, std::size_t levels) const {
    return depth_ == in_job + levels && is_of_jobs_ && keys_[in_job] == member && !leases.empty();
  }

  template <class Whole>
  static bool read_into(Whole& whole, double value) {
    if (!(value >= 0 && value < static_cast<double>(std::numeric_limits<Whole>::max()))) return false;
    whole = static_cast<Whole>(value);
    return true;
  }

  bool number(double value) {
    if (is_within("id", 0)) return read_into(leases.back().id, value);
    if (is_within("attempt", 0)) return read_into(leases.back().attempt, value);
    if (is_within("devices", 2))
      return read_into(leases.back().devices[keys_[in_job + 1]].emplace_back(), value);
    if (is_within("timeout", 0)) leases.back().timeout = Queue::Seconds{value};
    return true;
  }

  std::size_t depth_ = 0;
  std::array<std::string, in_job + 2> keys_;  // the latest at each depth
  bool is_of_jobs_ = false;
};

}  // namespace

std::vector<Queue::Lease> leases_in(const std::string& reply) {
  LeaseReader reader;
  if (!nlohmann::json::sax_parse(reply, &reader))
    throw QueueError(0, "the server's answer is not a list of jobs");
  return std::move(reader.leases);
}

}  // namespace fairfeed::client
