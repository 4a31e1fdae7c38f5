// What the proxy tells of the requests that it has handled: the access log, and the metrics.
#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "proxy/admission.h"
#include "proxy/balancer.h"
#include "text/json.h"

namespace fairfeed::proxy {

class Records {
 public:
  /// Opens the access log. Throws std::system_error if it cannot.
  explicit Records(const Settings& settings);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records() { flush(); }

  /// Opens the log again, as after it has been rotated.
  void reopen();

  /// Records a request that has ended. `flush` writes its line.
  void add(const Exchange& exchange);
  void flush();

  [[nodiscard]] std::string metrics(const Admission& admission, const Balancer& balancer,
                                    std::size_t connections) const;

 private:
  struct Totals {
    double requests = 0;
    double turned_away = 0;
    double wait = 0;
    double time = 0;
    double tokens = 0;
    double waiting = 0;
    double running = 0;
    std::uint64_t last = 0;  // the number of its last request, among all
  };

  void log(const Exchange& exchange, double wait, double time);
  void forget_old_users();

  const Settings& settings_;
  os::Descriptor file_;
  text::JsonWriter json_;
  std::string unwritten_;
  bool has_failed_ = false;
  std::map<std::pair<std::string_view, int>, double> outcomes_;  // with the status
  std::unordered_map<std::string, Totals> users_;
  std::uint64_t count_ = 0;
};

}  // namespace fairfeed::proxy
