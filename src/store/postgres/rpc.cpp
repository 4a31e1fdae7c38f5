#include "store/postgres/rpc.h"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "store/packing.h"

namespace fairfeed::store::postgres {
namespace {

using namespace std::chrono_literals;

std::string channel_of(std::int64_t sender) { return fmt::format("fairfeed_{}", sender); }

std::string encoded(const Request& request) {
  std::string bytes;
  for (const std::string* part :
       {&request.from.account, &request.from.token_hash, &request.method, &request.path, &request.body})
    pack(bytes, *part);
  for (const auto& [key, value] : request.query) {
    pack(bytes, key);
    pack(bytes, value);
  }
  return bytes;
}

Request decoded(std::string_view bytes) {
  Request request;
  Unpacker parts{bytes};
  for (std::string* part :
       {&request.from.account, &request.from.token_hash, &request.method, &request.path, &request.body})
    *part = parts.text();
  while (!parts.is_done()) {
    std::string& value = request.query[std::string{parts.text()}];
    value = parts.text();
  }
  return request;
}

// This also sends the posted writes, in the same transaction as the notifications.
void notify(Database& database, const std::vector<std::string>& channels) {
  database("SELECT pg_notify($1, '')").each_of(channels, [](std::size_t /*index*/, const Statement& /*row*/) {
  });
}

std::int64_t random_sender() {
  std::random_device random;
  return static_cast<std::int64_t>(std::uint64_t{random()} << 31U ^ random());
}

}  // namespace

Outbox::Outbox() : sender_(random_sender()) {}

std::string Outbox::channel() const { return channel_of(sender_); }

void Outbox::add(std::int64_t number, Request request) {
  unsent_[number] = {std::move(request), std::chrono::steady_clock::now()};
}

void Outbox::hang_up(std::int64_t number) { hung_up_.push_back(number); }

std::vector<Answer> Outbox::exchange(Database& database, const Leader& leader) {
  std::vector<Answer> answers;
  const bool has_left = leader.epoch != epoch_ || !leader.is_served();
  if (!posted_.empty()) has_left ? recall(database, answers) : collect(database, answers);
  if (std::exchange(epoch_, leader.epoch) != leader.epoch) heard_ = 0;
  for (const std::int64_t number : hung_up_) {
    if (unsent_.erase(number) > 0) answers.push_back({{sender_, number}, Answer::not_sent});
  }
  std::erase_if(hung_up_, [&](std::int64_t number) { return !posted_.contains(number); });
  if (leader.is_served() && !(unsent_.empty() && hung_up_.empty())) post(database);
  return answers;
}

void Outbox::post(Database& database) {
  Statement& insert = database("INSERT INTO request (epoch, sender, number, letter) VALUES ($1, $2, $3, $4)");
  for (const std::int64_t number : std::exchange(hung_up_, {}))
    insert.post(epoch_, sender_, number, Blob{encoded({})});
  while (!unsent_.empty()) {
    const auto& [number, kept] = *posted_.insert(unsent_.extract(unsent_.begin())).position;
    insert.post(epoch_, sender_, number, Blob{encoded(kept.request)});
  }
  notify(database, {request_channel});
}

// One connection writes all of an epoch's replies, so they commit in the order of their serial numbers.
void Outbox::collect(Database& database, std::vector<Answer>& answers) {
  database(
      "DELETE FROM reply WHERE sender = $1 AND epoch = $2 AND serial > $3 RETURNING serial, number, status, "
      "body, is_json, role")
      .with(sender_, epoch_, heard_)
      .each([&](const Statement& row) {
        heard_ = std::max(heard_, row.integer(0));
        if (posted_.erase(row.integer(1)) == 0) return;
        answers.push_back({{sender_, row.integer(1)},
                           row.as<int>(2),
                           std::string{row.text(3)},
                           row.as<bool>(4),
                           row.is_null(5) ? std::nullopt : std::optional{row.as<int>(5)}});
      });
}

// Takes back the requests that the old leader never took. It skips a locked row, which is being taken.
void Outbox::recall(Database& database, std::vector<Answer>& answers) {
  database(R"sql(
    DELETE FROM request WHERE ctid = ANY (ARRAY(SELECT ctid FROM request WHERE sender = $1 FOR UPDATE SKIP LOCKED))
    RETURNING number, letter)sql")
      .with(sender_)
      .each([&](const Statement& row) {
        if (!decoded(row.text(1)).method.empty()) unsent_.insert(posted_.extract(row.integer(0)));
      });
  collect(database, answers);
  for (const auto& [number, kept] : std::exchange(posted_, {})) answers.push_back({{sender_, number}});
}

std::vector<Answer> Outbox::give_up_unsent(std::chrono::milliseconds patience) {
  std::vector<Answer> answers;
  std::erase_if(unsent_, [&, now = std::chrono::steady_clock::now()](const auto& entry) {
    if (now < entry.second.since + patience) return false;
    answers.push_back({{sender_, entry.first}, Answer::not_sent});
    return true;
  });
  return answers;
}

// The outbox gets a new sender id, so the leader sees the replies to the old id go uncollected.
std::vector<Answer> Outbox::give_up() {
  std::vector<Answer> answers = give_up_unsent({});
  for (const auto& [number, kept] : posted_) answers.push_back({{sender_, number}});
  *this = Outbox{};
  return answers;
}

// This reads only rows from transactions that had not committed at the last call, so it scans no dead rows.
std::vector<Delivery> Inbox::take(Database& database) {
  std::vector<Delivery> found;
  const std::string before = snapshot_;
  database(R"sql(
    WITH taken AS (
      DELETE FROM request WHERE epoch = $1 AND ctid = ANY (ARRAY(
        SELECT ctid FROM request WHERE xid >= pg_snapshot_xmax($2::pg_snapshot)
        UNION ALL SELECT ctid FROM request WHERE xid = ANY (ARRAY(SELECT pg_snapshot_xip($2::pg_snapshot)))))
      RETURNING *)
    SELECT pg_current_snapshot()::text, sender, number, letter FROM (SELECT) AS always LEFT JOIN taken ON true
    ORDER BY xid, number)sql")
      .with(epoch_, before)
      .each([&](const Statement& row) {
        snapshot_ = row.text(0);
        if (!row.is_null(1)) found.push_back({{row.integer(1), row.integer(2)}, decoded(row.text(3))});
      });
  return found;
}

void Inbox::answer(Database& database, const std::vector<std::pair<Answer, std::optional<Loan>>>& answers) {
  std::vector<std::string> channels;
  for (const auto& [answer, loan] : answers) {
    database(
        "INSERT INTO reply (sender, epoch, serial, number, status, is_json, role, body) VALUES ($1, $2, $3, "
        "$4, $5, $6, $7, $8)")
        .post(answer.to.sender, epoch_, ++serial_, answer.to.number, answer.status, answer.is_json,
              answer.role, Blob{answer.body});
    if (loan) lent_.push_back({answer.to.sender, serial_, Clock::now() + 2s, *loan});
    channels.push_back(channel_of(answer.to.sender));
  }
  std::ranges::sort(channels);
  channels.erase(std::unique(channels.begin(), channels.end()), channels.end());
  notify(database, channels);
}

std::vector<Unclaimed> Inbox::tidy(Database& database) {
  const Clock::time_point now = Clock::now();
  std::vector<Lent> due;
  for (; !lent_.empty() && lent_.front().due <= now; lent_.pop_front())
    due.push_back(std::move(lent_.front()));
  std::map<std::size_t, std::string> lying;
  database("SELECT body FROM reply WHERE sender = $1 AND epoch = $2 AND serial = $3")
      .each_of(
          due.size(),
          [&](std::size_t index) {
            return std::tuple{due[index].sender, epoch_, due[index].serial};
          },
          [&](std::size_t index, const Statement& row) { lying[index] = row.text(0); });

  std::vector<Unclaimed> unclaimed;
  Statement& replace = database(R"sql(
    UPDATE reply SET body = $1 WHERE ctid = (
      SELECT ctid FROM reply WHERE sender = $2 AND epoch = $3 AND serial = $4 FOR UPDATE SKIP LOCKED))sql");
  for (auto& [index, body] : lying) {
    const Lent& lent = due[index];
    if (replace.run(Blob{lent.loan.instead}, lent.sender, epoch_, lent.serial) > 0)
      unclaimed.push_back({lent.sender, lent.loan.to, std::move(body)});
  }

  if (now < next_sweep_) return unclaimed;
  database(R"sql(
    DELETE FROM reply WHERE ctid = ANY (ARRAY(SELECT ctid FROM reply WHERE sent < now() - interval '5 min' FOR UPDATE SKIP LOCKED)))sql")
      .run();

  // The first sweep spares old requests, because their senders are still taking them back to send again.
  if (std::exchange(next_sweep_, now + 1min) == Clock::time_point{}) return unclaimed;
  database(
      "DELETE FROM request WHERE ctid = ANY (ARRAY(SELECT ctid FROM request WHERE epoch < $1 FOR UPDATE SKIP "
      "LOCKED))")
      .run(epoch_);
  return unclaimed;
}

}  // namespace fairfeed::store::postgres
