// The routes that show and change what admins have set for users.
#include "api/access.h"

namespace fairfeed::api {
namespace {

using store::Member;

constexpr std::size_t users_in_a_slice = 100;
constexpr std::size_t shares_listed = 10;

// The members of one user's object in a request. A member that is null takes the setting away.
class Change {
 public:
  Change(const Call& call, Json given) : given_(std::move(given)) {
    Member trial = call.service.configuration().member(user());
    apply_to(trial);
    const queue::Rules& rules = call.service.rules();
    if (fields().has("share") && !rules.share_of(user()))
      throw Refusal(
          Fault::conflict,
          "the policy in force gives users no shares; apply one with a fair_share or drf node by user");
    if ((fields().has("max_running") || fields().has("rate")) && !rules.divides_by_user())
      throw Refusal(Fault::conflict,
                    "the policy in force does not divide jobs by user; apply one with a node by user");
  }

  [[nodiscard]] std::string user() const { return fields().required("user"); }

  void apply_to(Member& member) const {
    const Fields read = fields();
    if (given_.contains("share")) member.share = read.real("share");
    if (!core::is_share(member.share.value_or(1)))
      refuse_field("share", "must be from 0.000001 to 1000000000");
    if (given_.contains("max_running"))
      member.max_running = read.whole("max_running", 1, limits::max_whole).value_or(0);
    if (given_.contains("rate")) member.rate = read.text("rate");
    if (read.has("rate")) queue::rate_of_a_user(member.rate);
    if (given_.contains("paused")) member.paused = read.flag("paused");
    if (given_.contains("labels")) member.labels = read.has("labels") ? merged(member.labels) : job::Labels{};
  }

 private:
  [[nodiscard]] Fields fields() const {
    return {given_, {"user", "share", "labels", "max_running", "rate", "paused"}};
  }

  // A label that is null or empty is taken away.
  [[nodiscard]] job::Labels merged(const job::Labels& old) const {
    Json wanted{{"labels", given_.at("labels")}};
    for (Json& value : wanted["labels"]) value = value.is_null() ? "" : value;
    std::map<std::string, std::string> labels{old.begin(), old.end()};
    for (const auto& [name, value] : Fields{wanted, {"labels"}}.labels("labels")) labels[name] = value;
    std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
    job::Labels all{labels.begin(), labels.end()};
    queue::check_labels(all);
    return all;
  }

  Json given_;
};

void carry_out(Call& call, std::span<const Change> changes) {
  std::map<std::string, Member> members;
  for (const Change& change : changes) {
    const std::string user = change.user();
    change.apply_to(members.try_emplace(user, call.service.configuration().member(user)).first->second);
  }
  call.service.set_members(std::move(members));
}

// A resumable handler that makes changes which have all been checked, one slice per turn.
struct Setting {
  Result operator()(Call& call) {
    const std::size_t count = std::min(changes->size() - done, users_in_a_slice);
    carry_out(call, std::span{*changes}.subspan(std::exchange(done, done + count), count));
    if (done == changes->size()) return json_reply({{"changed", done}});
    return Step{
        *this,
        {},
        reply_to(Refusal(Fault::no_answer,
                         "the queue failed when only some of those users had been changed; ask again"))};
  }

  std::shared_ptr<const std::vector<Change>> changes;
  std::size_t done = 0;
};

std::map<std::string, std::string> labels_of(const Member& member) {
  return {member.labels.begin(), member.labels.end()};
}

}  // namespace

// On this route a null leaves a setting as it is.
Result set_share(Call& call) {
  const Fields fields{call.input, {"user", "share", "labels"}};
  Json given = Json::object();
  for (const auto& [name, value] : call.input.items()) {
    if (!value.is_null()) given[name] = value;
  }
  const Change change{call, std::move(given)};
  carry_out(call, {&change, 1});
  const Member& member = call.service.configuration().member(change.user());
  const std::optional<double> share =
      member.share ? member.share : call.service.rules().share_of(change.user());
  Json reply{
      {"user", change.user()}, {"share", share ? Json(*share) : Json{}}, {"labels", labels_of(member)}};
  if (member.max_running > 0) reply["max_running"] = member.max_running;
  if (!member.rate.empty()) reply["rate"] = member.rate;
  return json_reply(reply);
}

Result unset_share(Call& call) {
  const Change change{call, {{"user", Fields{call.input, {"user"}}.required("user")}, {"share", nullptr}}};
  carry_out(call, {&change, 1});
  return json_reply(Json::object());
}

// Lists the shares that were set by hand and win over the policy's, with those that the policy names first.
Result list_set_shares(Call& call) {
  const Fields fields{call.input, {"user"}};
  const queue::Rules& rules = call.service.rules();
  const std::map<std::string, Member>& members = call.service.configuration().members();
  const auto [from, to] = fields.has("user") ? members.equal_range(fields.text("user"))
                                             : std::pair{members.begin(), members.end()};
  Json shares = Json::array();
  std::size_t count = 0;
  for (const bool is_named : {true, false}) {
    for (auto each = from; each != to; ++each) {
      const auto& [user, member] = *each;
      const std::optional<double> usual = member.share ? rules.share_of(user) : std::nullopt;
      if (!usual || rules.names_share_of(user) != is_named || ++count > shares_listed) continue;
      shares.push_back({{"user", user}, {"share", *member.share}, {"policy_share", *usual}});
    }
  }
  return json_reply({{"shares", shares}, {"count", count}});
}

Result set_users(Call& call) {
  const Fields fields{call.input, {"users"}};
  if (!fields.has("users")) refuse_field("users", "is missing");
  std::vector<Change> changes;
  for (const Json& given : fields.list("users", limits::max_batch)) {
    try {
      changes.emplace_back(call, given);
    } catch (Refusal& refusal) {
      refusal.index = changes.size();
      throw;
    }
  }
  return Setting{std::make_shared<const std::vector<Change>>(std::move(changes))}(call);
}

Result list_users(Call& call) {
  const Fields fields{call.input, {"user", "after", "limit"}};
  const auto limit =
      static_cast<std::size_t>(fields.whole("limit", 1, limits::max_listed).value_or(limits::max_listed));
  const std::map<std::string, Member>& members = call.service.configuration().members();
  auto [from, to] = fields.has("user") ? members.equal_range(fields.text("user"))
                                       : std::pair{members.upper_bound(fields.text("after")), members.end()};
  Json users = Json::array();
  for (; from != to && users.size() < limit; ++from) {
    const auto& [user, member] = *from;
    if (!member.share && member.labels.empty() && member.max_running == 0 && member.rate.empty() &&
        !member.paused)
      continue;
    users.push_back({{"user", user},
                     {"share", member.share ? Json(*member.share) : Json{}},
                     {"labels", labels_of(member)},
                     {"max_running", member.max_running > 0 ? Json(member.max_running) : Json{}},
                     {"rate", member.rate.empty() ? Json{} : Json(member.rate)},
                     {"paused", member.paused}});
  }
  return json_reply({{"users", users}, {"next", from == to ? Json{} : users.back().at("user")}});
}

}  // namespace fairfeed::api
