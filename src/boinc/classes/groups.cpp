#include "boinc/classes/groups.h"

#include <algorithm>
#include <cmath>

namespace fairfeed::boinc {
namespace {

constexpr int sweeps_remembered = 60;

int bits_of(double amount) {
  return amount > 1 && std::isfinite(amount) ? std::ilogb(std::nextafter(amount, 0.0)) + 1 : 0;
}

Traits traits_of(const Job& job, int reliable_on_priority) {
  const Requirements& asks = job.asks;
  return {.hr_class = job.hr_class,
          .app_version = asks.app_version,
          .version_number = asks.version_number,
          .size_class = asks.size_class,
          .is_boosted = job.priority > 0 || asks.workunit_priority > 0,
          .needs_reliable_host = reliable_on_priority != 0 && job.priority >= reliable_on_priority,
          .memory = bits_of(std::pow(std::clamp(asks.memory, 0.0, 1e30), 8)),
          .disk = (bits_of(asks.disk) + 1) / 2,
          .bandwidth = (bits_of(asks.bandwidth) + 1) / 2,
          .speed = (bits_of(job.flops / std::max(asks.seconds, 1.0)) + 1) / 2};
}

template <class Map>
void forget_unused(Map& groups) {
  std::erase_if(groups, [](const auto& entry) {
    Group& group = *entry.second;
    group.sweeps_unused = entry.second.use_count() > 1 ? 0 : group.sweeps_unused + 1;
    return group.sweeps_unused > (group.moves > 0 ? sweeps_remembered : 0);
  });
}

}  // namespace

ClassId Group::host_class() const {
  const Group* group = this;
  while (const Group* above = group->parent_in_class()) group = above;
  return group->placed.value_or(0);
}

bool Group::contains(const Group& other) const {
  const Group* group = &other;
  while (group != nullptr && group != this) group = group->parent.get();
  return group != nullptr;
}

const std::shared_ptr<Group>& Groups::of(const Job& job) {
  const Traits traits = traits_of(job, reliable_on_priority_);
  if (!last_ || last_->app != job.app || last_->traits != traits || last_->user != job.user ||
      last_->batch != job.batch) {
    std::shared_ptr<Group>& app = apps_[job.app];
    if (!app) app = std::make_shared<Group>(Group{.app = job.app});
    std::shared_ptr<Group>& kind = kinds_[{job.app, traits}];
    if (!kind) kind = std::make_shared<Group>(Group{Group::Level::kind, app, job.app, traits});
    std::shared_ptr<Group>& batch = batches_[{kind.get(), job.user, job.batch}];
    if (!batch)
      batch = std::make_shared<Group>(Group{Group::Level::batch, kind, job.app, traits, job.user, job.batch});
    last_ = batch;
  }
  last_->memory_bound.add({job.asks.memory, job.asks.memory});
  last_->disk_bound.add({job.asks.disk, job.asks.disk});
  last_->delay_bound.add({job.asks.seconds, job.asks.seconds});
  return last_;
}

void Groups::sweep() {
  last_.reset();
  forget_unused(batches_);
  forget_unused(kinds_);
  forget_unused(apps_);
}

}  // namespace fairfeed::boinc
