#include "server/listeners.h"

#include "os/host.h"
#include "text/say.h"

namespace fairfeed::server {

Listeners::Listeners(api::Handler& handler, Plan& plan) : handler_(handler) {
  if (!plan.port) return;
  Port& port = *plan.port;
  const std::string number = port.address.substr(port.address.rfind(':'));
  const bool is_everywhere = port.site.host == "0.0.0.0" || port.site.host == "::";
  const bool has_a_name = port.site.host.find(':') == std::string::npos;
  const std::string named = has_a_name ? port.site.host + number : port.address;
  port.site.public_url = plan.public_url.value_or("");
  dashboard_url_ = plan.public_url.value_or((plan.tls ? "https://" : "http://") +
                                            (is_everywhere ? os::host_name() + number : named));
  waits_.add(listeners_.emplace_back(handler_, std::move(port.socket), plan.tls, port.site));
}

const std::string& Listeners::dashboard_url() {
  if (dashboard_url_.empty()) {
    Port port = bind_port("127.0.0.1:0");
    waits_.add(listeners_.emplace_back(handler_, std::move(port.socket), std::nullopt, port.site));
    dashboard_url_ = "http://" + port.address;
    text::say("fairfeed: also listening at " + dashboard_url_ + ", for the dashboard");
  }
  return dashboard_url_;
}

void Listeners::flush() {
  for (Http& listener : listeners_) listener.flush();
}

}  // namespace fairfeed::server
