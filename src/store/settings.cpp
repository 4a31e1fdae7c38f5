#include "store/settings.h"

#include "job/codec.h"

namespace fairfeed::store {

bool is_shared(Database& database) {
  return database.integer(
             "SELECT 1 FROM setting WHERE name = 'grouping_number' UNION ALL SELECT 1 FROM arrival LIMIT "
             "1") != 0;
}

std::optional<std::string> read_setting(Database& database, std::string_view name) {
  std::optional<std::string> value;
  database("SELECT value FROM setting WHERE name = $1").with(name).first([&](const Statement& row) {
    value = row.text(0);
  });
  return value;
}

void write_setting(Database& database, std::string_view name, std::string_view value) {
  database("INSERT INTO setting VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = excluded.value")
      .post(name, value);
}

std::map<std::string, Member> read_members(Database& database) {
  std::map<std::string, Member> all;
  database("SELECT * FROM member").with().each([&](const Statement& row) {
    all.emplace_hint(all.end(), row.text(0),
                     Member{row.is_null(1) ? std::nullopt : std::optional{row.real(1)}, row.as<bool>(2),
                            job::decode_labels(row.text(3))});
  });
  return all;
}

void write_member(Database& database, const std::string& user, const Member& member) {
  database(R"sql(
    INSERT INTO member VALUES ($1, $2, $3, $4)
    ON CONFLICT ("user") DO UPDATE SET share = excluded.share, paused = excluded.paused, labels = excluded.labels)sql")
      .run(user, member.share, member.paused, job::encode_labels(member.labels));
}

}  // namespace fairfeed::store
