#include "core/fair_share.h"

#include <algorithm>

namespace fairfeed::core {

void FairShare::join(Account& account) {
  if (account.usage < floor_) {
    account.usage = floor_;
    account.carry = 0;
  }
  ready_shares_ += account.share.millionths();
}

void FairShare::saw_job(Cost cost) {
  if (mean_cost_.value_or(-1) == cost.millionths()) return;
  mean_cost_.add(cost.millionths());
  work_out_credit();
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
void FairShare::move_floor(const Account& charged, bool still_ready, const Account* least_ready, Cost cost) {
  const Int128 shares = ready_shares_ + (still_ready ? 0 : charged.share.millionths());
  const Usage pace = Usage::ratio(Int128{cost.millionths()} * 15, shares * 16);
  least_ = least_ready == nullptr ? charged.usage : std::min(charged.usage, least_ready->usage);
  floor_ = std::max(floor_ + pace, least_ - credit_);
}

// The floor moves at once, or a newcomer with the new share could spend the old credit.
void FairShare::set_largest_share(Share share) {
  const bool grew = largest_share_ < share;
  largest_share_ = share;
  work_out_credit();
  if (grew && mean_cost_.value_or(-1) >= 0) floor_ = std::max(floor_, least_ - credit_);
}

void FairShare::start_at(Usage floor) {
  floor_ = floor;
  mean_cost_ = {};
  credit_ = {};
  least_ = floor;
}

void FairShare::work_out_credit() {
  credit_ = Usage::ratio(Int128{burst_} * mean_cost_.value_or(0), largest_share_.millionths());
}

}  // namespace fairfeed::core
