#include "store/settings.h"

#include <nlohmann/json.hpp>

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
  database("SELECT * FROM member_details").with().each([&](const Statement& row) {
    const job::Json details = job::Json::parse(row.text(1));
    Member& member = all[std::string{row.text(0)}];
    details.at("max_running").get_to(member.max_running);
    details.at("rate").get_to(member.rate);
    details.at("relabelled").get_to(member.relabelled);
  });
  return all;
}

void write_member(Database& database, const std::string& user, const Member& member) {
  database(R"sql(
    INSERT INTO member VALUES ($1, $2, $3, $4)
    ON CONFLICT ("user") DO UPDATE SET share = excluded.share, paused = excluded.paused, labels = excluded.labels)sql")
      .post(user, member.share, member.paused, job::encode_labels(member.labels));
  const job::Json details{
      {"max_running", member.max_running}, {"rate", member.rate}, {"relabelled", member.relabelled}};
  if (member.max_running == 0 && member.rate.empty() && member.relabelled.empty()) {
    database(R"(DELETE FROM member_details WHERE "user" = $1)").post(user);
  } else {
    database(
        R"(INSERT INTO member_details VALUES ($1, $2) ON CONFLICT ("user") DO UPDATE SET json = excluded.json)")
        .post(user, details.dump());
  }
}

std::map<std::string, std::vector<std::string>> read_roles(Database& database) {
  std::map<std::string, std::vector<std::string>> roles;
  database("SELECT name, value FROM setting WHERE name LIKE 'role %' ORDER BY name")
      .with()
      .each([&](const Statement& row) {
        roles[std::string{row.text(1)}].emplace_back(row.text(0).substr(setting_of_role("").size()));
      });
  return roles;
}

}  // namespace fairfeed::store
