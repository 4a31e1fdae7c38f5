#include "core/fair_share.h"

#include <algorithm>
#include <cassert>
#include <utility>

namespace fairfeed::core {

bool FairShare::join(Account& account) {
  competing_shares_ += account.share.millionths();
  account.bias = {};
  account.passes = 0;
  if (account.usage == floor_) lowest_floor_ = floor_;
  if (!(account.usage < floor_)) return false;
  lift(account, floor_);
  return true;
}

void FairShare::leave(Account& account) {
  if (!std::exchange(account.is_lagging, false)) competing_shares_ -= account.share.millionths();
  assert(competing_shares_ >= 0);
}

// Raising lagging children to the floor erases how far behind each one was. Children that wait for the same
// scarce resource must still share it, so they are ranked by lagging_usage, which only their own jobs raise.
void FairShare::start_lagging(Account& account) {
  leave(account);
  account.is_lagging = true;
  account.lagging_usage = std::max(account.lagging_usage, lagging_floor_);
}

void FairShare::stop_lagging(Account& account) {
  account.is_lagging = false;
  competing_shares_ += account.share.millionths();
}

[[gnu::noinline]] bool FairShare::catch_up(Account& account, Cost expected) {
  const Usage step = Usage::ratio(expected.millionths(), account.share.millionths());
  if (account.is_lagging) {
    stop_lagging(account);
    lagging_floor_ = std::max(lagging_floor_, account.lagging_usage);
    account.lagging_usage = lagging_floor_ + step;
  }
  if (floor_ < account.score() + step) return false;
  lift(account, floor_ - step - account.bias);
  return true;
}

void FairShare::saw_job(Cost cost) {
  if (mean_cost_.value_or(-1) == cost.millionths()) return;
  mean_cost_.add(cost.millionths());
  work_out_credit();
}

// The floor is where a newcomer starts, and its distance below the others' usage is the newcomer's credit:
//
//   max(floor + 15/16 * served / sum of competing shares, least usage - burst / largest share)
//
// The usage of the competing children rises by served / (sum of their shares) on average. The first term
// follows at 15/16 of that pace, so credit is earned at 1/16 of the throughput, and a run of fresh names that
// spends it as it appears gets no more than that. The second term caps the credit at `burst` jobs of the
// recent mean cost, even for the largest share.
//
// The charged account counts whether it is ready or not: otherwise a user who only ever has one job queued
// would leave the floor behind without bound.
Usage FairShare::paced_floor(Int128 other_shares, Int128 prepaid_now) {
  const Int128 shares =
      competing_shares_ + other_shares > 0 ? competing_shares_ + other_shares : pace_.shares;
  const Int128 served = std::exchange(uncounted_, prepaid_now) - prepaid_now;
  if (served != pace_.served || shares != pace_.shares)
    pace_ = {served, shares, shares == 0 ? Usage{} : Usage::ratio(served * 15, shares * 16)};
  return floor_ + pace_.step;
}

Usage FairShare::floor_below(Usage least) {
  least_ = least;
  return least - credit_;
}

// The floor moves at once, or a newcomer with the new share could spend the old credit.
void FairShare::set_largest_share(Share share) {
  const bool grew = largest_share_ < share;
  largest_share_ = share;
  work_out_credit();
  if (grew && mean_cost_.value_or(-1) >= 0) floor_ = std::max(floor_, least_ - credit_);
}

void FairShare::change_ready_share(const Account& account, Share to) {
  if (!account.is_lagging) competing_shares_ += to.millionths() - account.share.millionths();
  ceiling = {};
}

void FairShare::start_at(Usage floor) {
  floor_ = lowest_floor_ = least_ = floor;
  ceiling = credit_ = lagging_floor_ = {};
  pace_ = {};
  uncounted_ = 0;
  mean_cost_ = {};
  if (crowd) *crowd = {};
}

void FairShare::lift(Account& account, Usage to) {
  account.usage = to;
  account.carry = 0;
  lowest_floor_ = floor_;
}

void FairShare::work_out_credit() {
  credit_ = Usage::ratio(Int128{burst_} * mean_cost_.value_or(0), largest_share_.millionths());
}

}  // namespace fairfeed::core
