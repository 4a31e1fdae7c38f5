#include "cli/queue/doors.h"

#include "cli/say.h"
#include "os/host.h"

namespace fairfeed::cli {

Doors::Doors(queue::Desk& desk, ServePlan& plan) : desk_(desk) {
  if (!plan.port) return;
  server::Port& port = *plan.port;
  const std::string number = port.address.substr(port.address.rfind(':'));
  const bool is_everywhere = port.site.host == "0.0.0.0" || port.site.host == "::";
  const bool has_a_name = port.site.host.find(':') == std::string::npos;
  const std::string named = has_a_name ? port.site.host + number : port.address;
  port.site.public_url = plan.flags.public_url.value_or("");
  dashboard_url_ = plan.flags.public_url.value_or((plan.tls ? "https://" : "http://") +
                                                  (is_everywhere ? os::host_name() + number : named));
  doors_.emplace_back(desk_, std::move(port.socket), plan.tls, port.site);
}

const std::string& Doors::dashboard_url() {
  if (dashboard_url_.empty()) {
    server::Port port = server::bind_port("127.0.0.1:0");
    doors_.emplace_back(desk_, std::move(port.socket), std::nullopt, port.site);
    dashboard_url_ = "http://" + port.address;
    say("fairfeed: also listening at " + dashboard_url_ + ", for the dashboard");
  }
  return dashboard_url_;
}

os::Clock::time_point Doors::before_sleep(std::vector<pollfd>& events) {
  os::Clock::time_point until = os::Clock::time_point::max();
  for (server::Http& door : doors_) until = std::min(until, door.before_sleep(events));
  return until;
}

std::span<const pollfd> Doors::after_sleep(std::span<const pollfd> events) {
  for (server::Http& door : doors_) {
    door.after_sleep(events.first(2));
    events = events.subspan(2);
  }
  return events;
}

void Doors::flush() {
  for (server::Http& door : doors_) door.flush();
}

}  // namespace fairfeed::cli
