#include "store/streams.h"

#include <cassert>

#include "core/handlers.h"
#include "job/codec.h"
#include "store/operations.h"

namespace fairfeed::store {
namespace {

constexpr std::size_t most_remembered = 10'000;
constexpr const char* retired_prefix = "retired ";

}  // namespace

void Streams::set_grouping(std::int64_t number) {
  grouping_ = number;
  ids_.clear();
}

void Streams::assign(std::span<JobRecord> jobs, std::span<const std::optional<Placement>> placements) {
  assert(jobs.size() == placements.size());
  if (ids_.size() > most_remembered) ids_.clear();
  std::vector<const StreamId*> ids;
  std::vector<Wanted> unknown;
  const Placement nowhere;
  std::string name;
  for (JobRecord& job : jobs) {
    const std::optional<Placement>& given = placements[ids.size()];
    const Placement& placement = given && grouping_ != no_grouping ? *given : nowhere;
    const std::int64_t grouping = &placement == &nowhere ? never_fed : grouping_;
    const std::array<std::string, 3> last_keys{are_by_user_ ? job.user : "", to_string(placement.need),
                                               std::to_string(grouping)};
    name.clear();
    for (const std::string& key : placement.keys) name.append(key).push_back('\0');
    for (const std::string& key : last_keys) name.append(key).push_back('\0');
    const auto [known, is_new] = ids_.try_emplace(name);
    if (is_new) {
      std::vector<std::string> keys = placement.keys;
      keys.insert(keys.end(), last_keys.begin(), last_keys.end());
      unknown.push_back(
          {&known->second, encode_keys(keys), last_keys[0], grouping, job::encode_resources(placement.need)});
    }
    ids.push_back(&known->second);
    job.sort = placement.sort;
    job.cost = placement.cost;
    job.outlook = placement.outlook;
    job.has_handler = !core::handler_in(placement.need).empty();
  }
  if (!unknown.empty()) find_or_make(unknown);
  for (std::size_t index = 0; index < jobs.size(); ++index) jobs[index].stream = *ids[index];
}

void Streams::find_or_make(std::span<const Wanted> wanted) {
  transaction().on_rollback([this] { ids_.clear(); });
  transaction()
      .read(op::find_stream)
      .each_of(
          wanted.size(), [&](std::size_t index) { return std::tie(wanted[index].keys); },
          [&](std::size_t index, const Statement& row) { *wanted[index].id = row.as<StreamId>(0); });
  std::optional<std::int64_t> last;
  for (const Wanted& stream : wanted) {
    if (*stream.id != StreamId{}) continue;
    if (!last) last = transaction().read("SELECT max(id) FROM stream").with().number().value_or(0);
    *stream.id = StreamId{++*last};
    transaction()
        .write(op::insert_stream)
        .post(*last, stream.keys, stream.user, stream.grouping, stream.need);
  }
}

void Streams::delete_empty(StreamId after, StreamId last) {
  transaction()
      .write(R"sql(
    DELETE FROM stream WHERE id > $1 AND id <= $2 AND (SELECT 1 FROM waiting WHERE stream = id LIMIT 1) IS NULL
      AND (SELECT 1 FROM held WHERE stream = id ORDER BY stream LIMIT 1) IS NULL RETURNING id)sql")
      .with(after, last)
      .each([&](const Statement& row) { deleted_.push_back(row.as<StreamId>(0)); });
  ids_.clear();
}

// Its keys change too, so that no job is given it again.
void Streams::retire(StreamId stream, std::vector<std::string> keys) {
  keys.back() = retired_prefix + std::to_string(static_cast<std::int64_t>(stream));
  transaction()
      .write("UPDATE stream SET keys = $2, grouping = 0 WHERE id = $1")
      .post(stream, encode_keys(keys));
  ids_.clear();
  note_changed(stream);
  newly_retired_.insert(stream);
}

bool Streams::is_retired(const std::vector<std::string>& keys) {
  return keys.back().starts_with(retired_prefix);
}

void Streams::note_joined(StreamId stream, feeder::Place place) {
  feeder::News& news = news_[stream];
  news.first = std::min(news.first.value_or(place), place);
  ++news.count;
}

std::vector<feeder::News> Streams::take_news() {
  if (news_.empty()) return {};
  std::map<StreamId, feeder::News> noted = std::exchange(news_, {});
  const std::set<StreamId> retired = std::exchange(newly_retired_, {});
  std::vector<StreamId> streams;
  streams.reserve(noted.size());
  for (const auto& [stream, news] : noted) streams.push_back(stream);
  std::vector<feeder::News> all;
  transaction().begin();  // or SQLite would lock and unlock the file for each stream
  transaction().read(op::read_stream).each_of(streams, [&](std::size_t index, const Statement& row) {
    if ((row.is_null(2) || row.integer(2) != grouping_) && !retired.contains(streams[index])) return;
    feeder::News& news = all.emplace_back(std::move(noted.at(streams[index])));
    news.stream = streams[index];
    news.keys = decode_keys(row.text(0));
    news.need = need_from(row.text(1));
  });
  return all;
}

std::vector<feeder::News> Streams::survey() {
  std::vector<feeder::News> all;
  Statement query =
      transaction().database().scan("SELECT id, keys, need FROM busy_stream WHERE grouping = $1 ORDER BY id");
  query.with(grouping_).each([&](const Statement& row) {
    all.push_back(
        {.stream = row.as<StreamId>(0), .keys = decode_keys(row.text(1)), .need = need_from(row.text(2))});
  });
  return all;
}

void Streams::forget() noexcept {
  ids_.clear();
  drop_news();
}

std::shared_ptr<const Resources> Streams::need_from(std::string_view json) {
  if (const auto known = needs_.find(json); known != needs_.end()) return known->second;
  if (needs_.size() == most_remembered) needs_.clear();
  return needs_[std::string{json}] = std::make_shared<const Resources>(job::decode_resources(json));
}

}  // namespace fairfeed::store
