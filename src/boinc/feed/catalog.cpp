#include "boinc/feed/catalog.h"

#include <algorithm>

namespace fairfeed::boinc {

using feeder::Place;
using feeder::StreamId;

bool Catalog::update(const Job& job) {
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
  if (entry.stream != 0) ++streams_.at(entry.stream).jobs;  // before drop(), which deletes empty streams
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
  return feeder::Row{StreamId{known->second.stream}, place_of(job, known->second), known->second.cost};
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

std::shared_ptr<const Route> Catalog::route_of(StreamId stream) const {
  const Stream* found = find_stream(stream);
  return found == nullptr ? nullptr : found->route;
}

// The feeder wants streams in order of arrival, so they are sorted by the id of their first job.
std::vector<feeder::News> Catalog::survey() {
  std::multimap<job::JobId, std::uint32_t> by_age;
  for (const auto& [id, stream] : streams_) {
    if (!stream.line.empty()) by_age.emplace(stream.line.begin()->job, id);
  }
  std::vector<feeder::News> all;
  all.reserve(by_age.size());
  for (const auto& [job, id] : by_age) all.push_back({StreamId{id}, streams_.at(id).keys});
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
  if (found == nullptr || found->hidden) return rows;
  for (auto place = found->line.lower_bound(from); place != found->line.end() && rows.size() < limit;
       ++place) {
    rows.push_back({stream, *place, entries_.at(id_of(place->job)).cost});
  }
  return rows;
}

// BOINC does not store usage, so all keys that exist at start-up begin with the usage of one job. A newcomer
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
    for (const Step& step : *stream.route) {
      if (step.parent->order != policy::Order::fair_share) continue;
      const core::Cost cost = step.parent->cost_label.empty() ? core::Cost{} : round;
      usages[step.path] = core::Usage::ratio(cost.millionths(), core::million);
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
    streams_.at(static_cast<std::uint32_t>(claim.stream)).line.erase(claim.place);
    launches.push_back({claim.place.job, claim.tries.attempts});
  }
  return launches;
}

Catalog::Entry Catalog::entry_for(const Job& job) {
  const policy::Classified* classified = router_.classify(job);
  if (classified == nullptr) return {job.priority};
  return {job.priority, stream_for(classified->keys), router_.sort_of(job), classified->cost};
}

std::uint32_t Catalog::stream_for(const std::vector<std::string>& keys) {
  if (const auto known = by_keys_.find(keys); known != by_keys_.end()) return known->second;
  do {
    ++last_stream_;
  } while (last_stream_ == 0 || streams_.contains(last_stream_));
  streams_.emplace(last_stream_, Stream{keys, std::make_shared<const Route>(router_.route_of(keys))});
  by_keys_.emplace(keys, last_stream_);
  opened_.push_back(StreamId{last_stream_});
  return last_stream_;
}

void Catalog::drop(Id job, const Entry& entry) {
  if (--levels_.at(entry.priority) == 0) levels_.erase(entry.priority);
  if (entry.stream == 0) return;
  Stream& stream = streams_.at(entry.stream);
  if (stream.line.erase(place_of(job, entry)) > 0) news_of(entry.stream).gone.push_back(place_of(job, entry));
  if (--stream.jobs > 0) return;
  by_keys_.erase(stream.keys);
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
  streams_.at(entry.stream).line.insert(place);
  feeder::News& told = news_of(entry.stream);
  told.first = std::min(told.first.value_or(place), place);
  ++told.count;
}

feeder::News& Catalog::news_of(std::uint32_t stream) {
  const auto [told, fresh] = news_.try_emplace(StreamId{stream});
  if (fresh) told->second = {StreamId{stream}, streams_.at(stream).keys};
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
