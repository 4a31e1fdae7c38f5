#include "store/source.h"

#include "job/codec.h"

namespace fairfeed::store {

// A feeder starts with a survey, so the earlier news is of no use to it.
Source::Source(Store& store, Options options) : store_(store), options_(std::move(options)) {
  store.streams.drop_news();
  store.lines->forget();
}

std::vector<feeder::News> Source::survey() {
  store_.lifecycle.fold();
  std::vector<feeder::News> found = store_.streams.survey();
  for (const feeder::News& news : found) hear(news);
  return found;
}

std::vector<feeder::News> Source::news() {
  for (const StreamId stream : store_.streams.take_deleted()) {
    paused_.erase(stream);
    borrowing_.erase(stream);
    store_.lines->forget_stream(stream);
  }
  std::vector<feeder::News> found = store_.streams.take_news();
  for (const feeder::News& news : found) {
    hear(news);
    options_.on_news(news);
  }
  return found;
}

// A pause, or its end, makes news of each stream that it covers, which keeps `paused_` up to date.
void Source::hear(const feeder::News& news) {
  if (Streams::is_retired(news.keys) || options_.is_paused(user_of_stream(news.keys), *news.need)) {
    paused_.insert(news.stream);
  } else {
    paused_.erase(news.stream);
  }
  if (options_.may_borrow(news.keys)) borrowing_.insert(news.stream);
  store_.lines->hear(news);
}

std::vector<feeder::Row> Source::page(StreamId stream, feeder::Place from, std::size_t limit) {
  if (paused_.contains(stream)) return {};
  std::vector<feeder::Row> rows;
  store_.deferred.use_line({stream, from}, [&] { rows = store_.lines->page({stream, from, limit}); });
  if (!borrowing_.contains(stream)) return rows;
  for (feeder::Row& row : rows) row.likeness.may_borrow = true;
  return rows;
}

std::vector<job::Launch> Source::commit(const feeder::Changes& changes) {
  if (!changes.results.empty() || !changes.claims.empty() || !changes.standings.empty())
    store_.transaction.begin();
  store_.lifecycle.finish(changes.results, options_.backoff);
  usages_.save(changes.standings);
  std::vector<job::Launch> launches = launches_for(changes.claims);
  store_.lifecycle.start(changes.claims, changes.holders);
  options_.overlaps_commits ? store_.transaction.begin_commit() : store_.transaction.commit();
  return launches;
}

// Most jobs of a batch have the same details and labels, so each text is decoded only when it changes.
std::vector<job::Launch> Source::launches_for(std::span<const feeder::Row> claims) {
  std::vector<job::Launch> launches(claims.size());
  std::string details;
  std::string labels;
  job::Spec decoded;
  std::size_t found = 0;
  std::vector<std::pair<std::size_t, std::int64_t>> environments;  // each with the index of its launch
  std::vector<std::pair<std::size_t, std::vector<JobId>>> ended;
  store_.lines->read_work(claims, [&](std::size_t index, const StoredWork& stored) {
    if (stored.details != details) {
      decoded = {{.labels = std::move(decoded.labels)}};
      job::decode_details(details = stored.details, decoded);
    }
    if (stored.labels != labels) decoded.labels = job::decode_labels(labels = stored.labels);
    job::Launch& launch = launches[index];
    launch.job = claims[index].place.job;
    launch.attempt = claims[index].tries.attempts;
    launch.id = store_.mode == Mode::run && !stored.name.empty()
                    ? std::string{stored.name}
                    : std::to_string(static_cast<std::int64_t>(launch.job));
    job::Work& work = launch.work = static_cast<const job::Work&>(decoded);
    work.user = stored.user;
    work.command = stored.command;
    work.batch = stored.batch;
    const core::Duration timeout = claims[index].likeness.timeout;
    work.timeout = timeout > core::Duration::zero() ? timeout : stored.timeout;
    work.retries = stored.retries;
    if (decoded.environment != 0) environments.emplace_back(index, decoded.environment);
    if (!decoded.after_any.empty()) ended.emplace_back(index, decoded.after_any);
    ++found;
  });
  if (found != claims.size()) throw meddled_with();
  for (const auto& [index, id] : environments) launches[index].environment = store_.environments.find(id);
  for (const auto& [index, ids] : ended)
    std::ranges::move(variables_about(ids), std::back_inserter(launches[index].work.variables));
  return launches;
}

// Tells a job that comes after others, however they end, how they did.
job::Labels Source::variables_about(JobIds ended) const {
  std::map<std::string, std::string> variables;
  const auto list = [&](const char* name, const std::string& item) {
    std::string& items = variables[name];
    if (items.size() < limits::max_name_bytes) items += (items.empty() ? "" : " ") + item;
  };
  State worst = State::done;
  for (auto [id, state] : store_.lookup.states(ended)) {
    if (const std::optional<Barrier> barrier =
            is_barrier(id) ? store_.lifecycle.barriers().find(id) : std::nullopt) {
      list("FAIRFEED_ENDED_BATCH", barrier->batch);
      state = barrier->worst;
    } else {
      list("FAIRFEED_ENDED_JOB", std::to_string(static_cast<std::int64_t>(id)));
    }
    if (!job::is_final(state)) state = State::failed;  // it has been retried since
    if (state > State::done && worst != State::failed) worst = state;
  }
  variables["FAIRFEED_ENDED_STATE"] = job::name_of(worst);
  return {variables.begin(), variables.end()};
}

}  // namespace fairfeed::store
