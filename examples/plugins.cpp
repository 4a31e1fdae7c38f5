// An order and a pool of your own.
#include <fairfeed/scheduler.h>

#include <iostream>
#include <memory>
#include <string>
#include <vector>

using namespace fairfeed;

/// Takes two calls at a time, while it is up. It is for one thread.
class Service final : public ResourcePool {
 public:
  void come_up() {
    up_ = true;
    changed();
  }

  std::vector<std::string> resources() const override { return {"calls"}; }
  double capacity(std::string_view) const noexcept override { return 2; }
  double available(std::string_view) const noexcept override { return up_ ? 2 - calls_ : 0; }
  void give_back(const Resources& demand) noexcept override { calls_ -= demand["calls"]; }

  bool try_take(const Resources& demand) noexcept override {
    if (demand["calls"] > available("calls")) return false;
    calls_ += demand["calls"];
    return true;
  }

 private:
  bool up_ = false;
  double calls_ = 0;
};

int main() {
  const auto fewest_running = [](const KeyState& key) noexcept { return key.running; };
  const auto service = std::make_shared<Service>();
  Scheduler<std::string> calls{resource_managed(ranked(std::identity{}, fewest_running), service)};

  for (const char* user : {"ann", "ann", "bob"}) calls.put(user);
  std::cout << "while it is down: " << (calls.next() ? "something" : "nothing") << '\n';
  service->come_up();
  const auto first = calls.next();
  const auto second = calls.next();
  std::cout << "once it is up: " << first->task() << ' ' << second->task() << '\n';
}
