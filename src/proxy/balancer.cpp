#include "proxy/balancer.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "text/say.h"

namespace fairfeed::proxy {

Balancer::Balancer(const std::vector<std::string>& urls) {
  for (const std::string& url : urls)
    all.push_back({url, url.substr(std::min(url.find('/', url.find("//") + 2), url.size()))});
}

Upstream* Balancer::choose(const std::vector<Upstream*>& tried) {
  Upstream* best = nullptr;
  ++turn_;
  for (std::size_t step = 0; step < all.size(); ++step) {
    Upstream& one = all[(turn_ + step) % all.size()];
    if (std::ranges::count(tried, &one) > 0) continue;
    if (best == nullptr || std::pair{one.is_down, one.running} < std::pair{best->is_down, best->running})
      best = &one;
  }
  return best;
}

void Balancer::note_success(Upstream& upstream) {
  upstream.failures = 0;
  if (std::exchange(upstream.is_down, false))
    text::say_lines(fmt::format("fairfeed: {} is back", upstream.url));
}

void Balancer::note_failure(Upstream& upstream, bool was_reached, std::string_view cause) {
  constexpr int failures_when_down = 3;
  upstream.next_probe = Clock::now() + std::chrono::seconds{1};
  if (upstream.is_down || (was_reached && ++upstream.failures < failures_when_down)) return;
  upstream.is_down = true;
  text::say_lines(fmt::format("fairfeed: {} is down: {}", upstream.url, cause), text::Severity::warning);
}

std::size_t Balancer::usable(std::size_t slots) const {
  const auto up = static_cast<std::size_t>(std::ranges::count(all, false, &Upstream::is_down));
  return up == 0 ? slots : (slots * up + all.size() - 1) / all.size();
}

}  // namespace fairfeed::proxy
