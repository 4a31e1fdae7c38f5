#include "site/volunteers.h"

#include <algorithm>
#include <mutex>
#include <stdexcept>

#include <fmt/ranges.h>

namespace fairfeed::test {

Volunteers::Volunteers(Site& site, std::vector<HostKind> host_kinds, unsigned seed, RealScheduler* real)
    : kinds(std::move(host_kinds)), site_(site), slots_(site), real_(real), random_(seed) {
  reread();
}

void Volunteers::reread() {
  unsent_.clear();
  const boinc::Rows rows = site_.sql(
      "select r.id, w.id, b.user_id, w.appid, w.batch, r.priority, w.rsc_memory_bound from result r join "
      "workunit w "
      "on w.id = r.workunitid left join batch b on b.id = w.batch where r.server_state = 2");
  for (const boinc::Rows::Row& row : rows.all()) {
    unsent_[row.whole(0U)] = {row.whole(1U), row.whole(2U), row.whole(3U),
                              row.whole(4U), row.whole(5U), row.real(6U)};
  }
}

void Volunteers::request(std::size_t jobs) {
  std::vector<double> weights;
  weights.reserve(kinds.size());
  for (const HostKind& kind : kinds) weights.push_back(kind.weight);
  const HostKind& kind =
      kinds.at(std::discrete_distribution<std::size_t>{weights.begin(), weights.end()}(random_));

  const std::vector<std::int64_t> results =
      real_ != nullptr ? real_->request(kind.computer) : take(kind, jobs);
  std::vector<std::int64_t> workunits;
  for (const std::int64_t result : results) {
    const UnsentJob job = unsent_.at(result);
    unsent_.erase(result);
    if (!may_send(job, kind))
      throw std::logic_error(fmt::format("a host of kind {} got result {}", kind.name, result));
    workunits.push_back(job.workunit);
    if (kind.hr_class != 0) committed_[job.workunit] = kind.hr_class;
    ++sent_by_user[job.user];
  }

  const bool was_short =
      results.size() < jobs && std::ranges::any_of(unsent_, [&](const auto& one) {
        return may_send(one.second, kind) && std::ranges::count(workunits, one.second.workunit) == 0;
      });
  for (Served* served : {&all, &by_kind[kind.name]}) {
    ++served->requests;
    served->were_short += was_short ? 1 : 0;
    served->jobs += std::ssize(results);
  }
}

void Volunteers::reset_counts() {
  all = {};
  by_kind.clear();
  sent_by_user.clear();
}

std::vector<std::int64_t> Volunteers::take(const HostKind& kind, std::size_t jobs) {
  const std::lock_guard locked{slots_};
  std::vector<Slot> listed = slots_.present();
  std::erase_if(listed, [&](const Slot& slot) { return !unsent_.contains(slot.result); });
  if (!listed.empty())
    std::rotate(listed.begin(), listed.begin() + static_cast<std::ptrdiff_t>(random_() % listed.size()),
                listed.end());
  std::ranges::stable_sort(listed, std::greater{}, [&](const Slot& slot) {
    return slot.priority + static_cast<int>(committed_.contains(unsent_.at(slot.result).workunit));
  });

  std::vector<std::int64_t> results;
  std::vector<std::int64_t> workunits;
  for (const Slot& slot : listed) {
    const UnsentJob& job = unsent_.at(slot.result);
    std::int32_t present = 1;
    if (results.size() == jobs || !may_send(job, kind) || std::ranges::count(workunits, job.workunit) > 0 ||
        !slots_.state(slot.index).compare_exchange_strong(present, 0))
      continue;
    results.push_back(slot.result);
    workunits.push_back(job.workunit);
  }
  if (results.empty()) return results;
  if (kind.hr_class != 0)
    site_.sql(fmt::format("update workunit set hr_class = {} where id in ({})", kind.hr_class,
                          fmt::join(workunits, ",")));
  site_.sql(fmt::format("update result set server_state = 4 where id in ({})", fmt::join(results, ",")));
  return results;
}

bool Volunteers::may_send(const UnsentJob& job, const HostKind& kind) const {
  const auto committed = committed_.find(job.workunit);
  if (committed != committed_.end() && (committed->second != kind.hr_class || kind.computer.is_one_volunteer))
    return false;
  return kind.can_take(job);
}

std::vector<Case> crowding_cases(std::int64_t jobs) {
  constexpr double too_much = 1e12;
  const HostKind ordinary{"ordinary", 1, [](const UnsentJob& job) { return job.memory < too_much; }};
  return {{"gpu",
           [=](Site& site) {
             site.sql("update app_version set plan_class = 'cuda_fermi' where appid = 2");
             site.submit({.user = 1, .jobs = jobs});
             site.submit({.user = 2, .jobs = jobs, .app = 2});
           },
           {{"cpu", 9, [](const UnsentJob& job) { return job.app == 1; }},
            {"gpu", 1, [](const UnsentJob& job) { return job.app == 2; }, 0, {.asks_for_gpu_jobs = true}}}},
          {"boosted",
           [=](Site& site) {
             site.sql("update app set n_size_classes = 1");  // which marks an app for acceleration
             site.submit({.user = 1, .jobs = jobs});
             site.submit({.user = 2, .jobs = 450, .priority = 1});
           },
           {{"ordinary", 9, [](const UnsentJob& job) { return job.priority <= 0; }},
            {.name = "low_turnaround", .computer = {.has_low_turnaround = true}}},
           "<batch_accel/>"},
          {"untakeable",
           [=](Site& site) {
             site.submit({.user = 1, .jobs = jobs});
             site.submit({.user = 2, .jobs = 98, .memory = too_much});
           },
           {ordinary}},
          {"bad_batch",
           [=](Site& site) {
             site.submit({.user = 2, .jobs = 1'500, .memory = too_much});
             site.submit({.user = 2, .jobs = jobs});
           },
           {ordinary}},
          {"redundancy",
           [=](Site& site) {
             site.sql("update app set homogeneous_redundancy = 2 where id = 1");
             site.submit({.user = 1, .jobs = jobs, .copies = 2});
           },
           {{.name = "linux", .weight = 9, .hr_class = 128},
            {.name = "windows",
             .weight = 1,
             .hr_class = 256,
             .computer = {.system = "Windows", .is_one_volunteer = true}}},
           "<one_result_per_user_per_wu/>"}};
}

}  // namespace fairfeed::test
