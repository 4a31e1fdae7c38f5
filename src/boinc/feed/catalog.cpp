#include "boinc/feed/catalog.h"

#include <algorithm>

namespace fairfeed::boinc {

using feeder::Place;
using feeder::StreamId;

bool Catalog::update(const Job& job) {
  if (job.fate == Fate::sent && job.targeted && !out_.contains(job.id)) note_sent_directly(job);
  if (job.fate != Fate::unsent || job.cancelled) return erase(job.id);
  if (job.targeted) {
    targeted_.insert(job.id);
  } else {
    targeted_.erase(job.id);
  }

  const Entry entry = entry_for(job);
  const auto [known, fresh] = entries_.try_emplace(job.id, entry);
  if (!fresh && known->second == entry) return false;
  const Entry old = std::exchange(known->second, entry);
  // This comes before drop(), which deletes empty streams.
  ++(entry.stream != 0 ? streams_.at(entry.stream).jobs : unfed_[job.user]);
  if (!fresh) drop(job.id, old);
  ++levels_[entry.priority];
  if (!out_.contains(job.id)) join_line(job.id, entry);
  return true;
}

// A targeted job is always looked up, because the index does not show when its workunit's flags are cleared.
bool Catalog::doubts(const IndexEntry& entry) const {
  const auto known = entries_.find(entry.id);
  return known == entries_.end() || known->second.priority != entry.priority || targeted_.contains(entry.id);
}

std::optional<feeder::Row> Catalog::find(Id job) const {
  const auto known = entries_.find(job);
  if (known == entries_.end() || known->second.stream == 0) return std::nullopt;
  const Entry& entry = known->second;
  return feeder::Row{id_for(entry.stream, streams_.at(entry.stream)), place_of(job, entry), entry.cost};
}

void Catalog::check_in(Id job) {
  const auto known = entries_.find(job);
  if (out_.erase(job) > 0 && known != entries_.end()) join_line(job, known->second);
}

std::vector<Place> Catalog::head_of(StreamId stream, std::size_t count) const {
  std::vector<Place> head;
  if (const Stream* found = find_stream(stream)) {
    std::copy_n(found->line.begin(), std::min(count, found->line.size()), std::back_inserter(head));
  }
  return head;
}

void Catalog::set_hidden(StreamId stream, bool hidden) {
  const auto found = streams_.find(static_cast<std::uint32_t>(stream));
  if (found != streams_.end() && std::exchange(found->second.hidden, hidden) != hidden) news_of(found->first);
}

void Catalog::set_paused(std::set<Id> users) {
  paused_ = std::move(users);
  follow_groups();
}

void Catalog::follow_groups() {
  for (const auto& [number, stream] : streams_) {
    const ClassId host_class = stream.group->host_class();
    const bool is_paused = paused_.contains(stream.group->user);
    if (host_class != stream.host_class || is_paused != stream.is_paused)
      reopen(number, host_class, is_paused);
  }
}

std::optional<StreamInfo> Catalog::about(StreamId stream) const {
  const Stream* found = find_stream(stream);
  if (found == nullptr) return std::nullopt;
  return info_of(static_cast<std::uint32_t>(stream), *found);
}

std::vector<Id> Catalog::targeted_after(Id after, std::size_t count) const {
  std::vector<Id> ids;
  for (auto id = targeted_.upper_bound(after); id != targeted_.end() && ids.size() < count; ++id)
    ids.push_back(*id);
  return ids;
}

// The feeder wants streams in order of arrival, so they are sorted by the id of their first job.
std::vector<feeder::News> Catalog::survey() {
  std::multimap<job::JobId, std::uint32_t> by_age;
  for (const auto& [id, stream] : streams_) {
    if (!stream.line.empty()) by_age.emplace(stream.line.begin()->job, id);
  }
  std::vector<feeder::News> all;
  all.reserve(by_age.size());
  for (const auto& [job, number] : by_age) {
    const Stream& stream = streams_.at(number);
    all.push_back({id_for(number, stream), keys_of(stream)});
  }
  return all;
}

std::vector<feeder::News> Catalog::news() {
  std::vector<feeder::News> all;
  all.reserve(news_.size());
  for (auto& [stream, told] : news_) all.push_back(std::move(told));
  news_.clear();
  return all;
}

std::vector<feeder::Row> Catalog::page(StreamId stream, Place from, std::size_t limit) {
  std::vector<feeder::Row> rows;
  const Stream* found = find_stream(stream);
  if (found == nullptr || found->hidden || found->is_paused || found->host_class != class_of(stream))
    return rows;
  for (auto place = found->line.lower_bound(from); place != found->line.end() && rows.size() < limit;
       ++place) {
    rows.push_back({stream, *place, entries_.at(id_of(place->job)).cost});
  }
  return rows;
}

// Usage is not stored, so all keys that exist at start-up begin with the usage of one job. A newcomer
// can then start below them, and is served at once instead of after everyone else's first turn.
std::vector<core::Standing> Catalog::standings() {
  core::Cost round;
  for (const auto& [id, stream] : streams_) {
    if (stream.line.empty()) continue;
    const core::Cost cost = entries_.at(id_of(stream.line.begin()->job)).cost;
    if (cost.millionths() > round.millionths()) round = cost;
  }
  std::map<Path, core::Usage> usages;
  for (const auto& [id, stream] : streams_) {
    for (const Step& step : *stream.leaf->second.route) {
      if (step.parent->order != policy::Order::fair_share) continue;
      const core::Cost cost = step.parent->cost_label.empty() ? core::Cost{} : round;
      usages[in_class(stream.host_class, step.path)] = core::Usage::ratio(cost.millionths(), core::million);
    }
  }
  std::vector<core::Standing> all;
  all.reserve(usages.size());
  for (const auto& [path, usage] : usages) all.push_back({path, usage});
  return all;
}

std::vector<job::Launch> Catalog::commit(const feeder::Changes& changes) {
  for (const feeder::Result& result : changes.results) {
    if (result.verdict != job::Verdict::again) erase(id_of(result.outcome.job));
    check_in(id_of(result.outcome.job));
  }
  std::vector<job::Launch> launches;
  launches.reserve(changes.claims.size());
  for (const feeder::Row& claim : changes.claims) {
    out_.insert(id_of(claim.place.job));
    leave_line(streams_.at(static_cast<std::uint32_t>(claim.stream)), claim.place);
    launches.push_back({claim.place.job, claim.tries.attempts});
  }
  return launches;
}

StreamId Catalog::id_for(std::uint32_t number, const Stream& stream) {
  return static_cast<StreamId>(stream.host_class << 32U | number);
}

StreamInfo Catalog::info_of(std::uint32_t number, const Stream& stream) {
  return {id_for(number, stream), stream.leaf->second.route, stream.group,
          stream.is_paused ? 0 : stream.line.size(), stream.jobs};
}

std::vector<std::string> Catalog::keys_of(const Stream& stream) {
  std::vector<std::string> keys = stream.leaf->first;
  keys.push_back(std::to_string(stream.host_class));
  return keys;
}

void Catalog::note_sent_directly(Job job) {
  job.targeted = false;
  if (const policy::Classified* classified = router_.classify(job)) {
    sent_directly_.push_back({job.user, classified->keys, classified->cost});
    sent_directly_.back().keys.push_back(std::to_string(groups_.of(job)->host_class()));
  }
}

// The feeder is told to read the stream again under both its old id, which now has no jobs, and its new one.
void Catalog::reopen(std::uint32_t number, ClassId host_class, bool is_paused) {
  Stream& stream = streams_.at(number);
  news_of(number).stale = true;
  waiting_.at(stream.host_class) -= info_of(number, stream).waiting;
  stream.host_class = host_class;
  stream.is_paused = is_paused;
  waiting_.at(stream.host_class) += info_of(number, stream).waiting;
  news_of(number).stale = true;
  ++streams_made_;
}

bool Catalog::leave_line(Stream& stream, const Place& place) {
  if (stream.line.erase(place) == 0) return false;
  if (!stream.is_paused) --waiting_.at(stream.host_class);
  return true;
}

Catalog::Entry Catalog::entry_for(const Job& job) {
  const policy::Classified* classified = router_.classify(job);
  if (classified == nullptr) return {job.priority, 0, job.user};
  return {job.priority, stream_for(classified->keys, groups_.of(job)), router_.sort_of(job),
          classified->cost};
}

std::uint32_t Catalog::stream_for(const std::vector<std::string>& keys, const std::shared_ptr<Group>& group) {
  const auto [leaf, is_new] = leaves_.try_emplace(keys);
  if (is_new) opened_.push_back(leaf->second.route = std::make_shared<const Route>(router_.route_of(keys)));
  std::uint32_t& number = leaf->second.streams[group.get()];
  if (number != 0) return number;
  do {
    ++last_stream_;
  } while (last_stream_ == 0 || streams_.contains(last_stream_));
  streams_.emplace(last_stream_, Stream{leaf, group, group->host_class(), paused_.contains(group->user)});
  ++streams_made_;
  return number = last_stream_;
}

void Catalog::drop(Id job, const Entry& entry) {
  if (--levels_.at(entry.priority) == 0) levels_.erase(entry.priority);
  if (entry.stream == 0) {
    if (--unfed_.at(entry.sort) == 0) unfed_.erase(entry.sort);
    return;
  }
  Stream& stream = streams_.at(entry.stream);
  if (leave_line(stream, place_of(job, entry))) news_of(entry.stream).gone.push_back(place_of(job, entry));
  if (--stream.jobs > 0) return;
  stream.leaf->second.streams.erase(stream.group.get());
  if (stream.leaf->second.streams.empty()) leaves_.erase(stream.leaf);
  streams_.erase(entry.stream);
}

bool Catalog::erase(Id job) {
  const auto known = entries_.find(job);
  if (known == entries_.end()) return false;
  drop(job, known->second);
  entries_.erase(known);
  targeted_.erase(job);
  return true;
}

void Catalog::join_line(Id job, const Entry& entry) {
  if (entry.stream == 0) return;
  const Place place = place_of(job, entry);
  Stream& stream = streams_.at(entry.stream);
  if (stream.line.insert(place).second && !stream.is_paused) ++waiting_.at(stream.host_class);
  feeder::News& told = news_of(entry.stream);
  told.first = std::min(told.first.value_or(place), place);
  ++told.count;
}

feeder::News& Catalog::news_of(std::uint32_t number) {
  const Stream& stream = streams_.at(number);
  const auto [told, fresh] = news_.try_emplace(id_for(number, stream));
  if (fresh) told->second = {told->first, keys_of(stream)};
  return told->second;
}

Place Catalog::place_of(Id job, const Entry& entry) const {
  return {router_.rank_of(entry.priority), job::JobId{job}, entry.sort};
}

const Catalog::Stream* Catalog::find_stream(StreamId stream) const {
  const auto found = streams_.find(static_cast<std::uint32_t>(stream));
  return found == streams_.end() ? nullptr : &found->second;
}

}  // namespace fairfeed::boinc
