#include "core/fair_share.h"

#include <algorithm>

namespace fairfeed::core {

void FairShare::make_ready(Account& account) {
  if (account.usage < floor_) {
    account.usage = floor_;
    account.carry = 0;
  }
  ready_.push(account);
  ready_shares_ += account.share.millionths();
}

void FairShare::make_unready(Account& account) {
  ready_.erase(account);
  ready_shares_ -= account.share.millionths();
}

void FairShare::charge(Account& account, Cost cost) {
  mean_cost_.add(cost.millionths());
  adjust(account, cost);
}

void FairShare::adjust(Account& account, Cost difference) {
  account.usage.add(difference, account.share, account.carry);
  if (ready_.contains(account)) ready_.reorder(account);
  move_floor(account, difference);
}

// The floor is where a newcomer starts, and its distance below the others' usage is the newcomer's credit:
//
//   floor = max(floor + 15/16 * cost / sum of ready shares, least ready usage - burst / largest share)
//
// The usage of the ready streams rises by cost / (sum of their shares) on average. The first term follows
// at 15/16 of that pace, so credit is earned at 1/16 of the throughput, and a run of fresh names that spends
// it as it appears gets no more than that. The second term caps the credit at `burst` jobs of the recent
// mean cost, even for the largest share.
//
// The charged account counts as ready whether it is or not: otherwise a user who only ever has one job
// queued would leave the floor behind without bound.
void FairShare::move_floor(const Account& charged, Cost cost) {
  const Int128 shares = ready_shares_ + (ready_.contains(charged) ? 0 : charged.share.millionths());
  const Usage pace = Usage::ratio(Int128{cost.millionths()} * 15, shares * 16);

  const Usage least = ready_.empty() ? charged.usage : std::min(charged.usage, ready_.top()->usage);
  const Usage credit = Usage::ratio(Int128{burst_} * mean_cost_.value_or(0), largest_share_.millionths());

  floor_ = std::max(floor_ + pace, least - credit);
}

void FairShare::unretire(Account& account) {
  if (retired_.contains(account)) retired_.erase(account);
}

Account* FairShare::take_forgettable() {
  Account* account = retired_.top();
  if (account == nullptr || floor_ < account->usage) return nullptr;
  retired_.erase(*account);
  return account;
}

void FairShare::set_share(Account& account, Share share) {
  if (ready_.contains(account)) ready_shares_ += share.millionths() - account.share.millionths();
  account.share = share;
  account.carry = 0;
}

}  // namespace fairfeed::core
