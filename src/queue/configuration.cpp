#include "queue/configuration.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "policy/read.h"
#include "store/usages.h"
#include "text/input_error.h"
#include "text/spelling.h"

namespace fairfeed::queue {
namespace {

constexpr std::int64_t default_max_queued = 10'000'000;
constexpr Duration default_keep = std::chrono::days{30};
constexpr std::int64_t lines_sampled = 2'000;

// A queue that has been used, and yet has no stored policy, is a run's or was made by release 0.1.
constexpr std::string_view policy_of_old_queues = "fair";
constexpr std::string_view policy_of_new_queues = "balanced";

// A run stores its grouping number under another name, since `grouping_number` marks a queue as shared.
constexpr std::string_view shared_grouping = "grouping_number";
constexpr std::string_view run_grouping = "run_grouping_number";

// Such a budget would limit nothing. A name that is like no other may be of a worker that has yet to come.
void refuse_misspelt_budgets(const policy::Spec& spec, const std::set<std::string>& offered) {
  std::vector<std::string_view> known{"gpus", "cpus", "memory"};
  known.insert(known.end(), offered.begin(), offered.end());
  for (const auto& [name, node] : spec.nodes) {
    for (const core::Budget& budget : node.budgets) {
      const std::string advice = text::suggestion(budget.resource, known);
      if (std::ranges::count(known, budget.resource) == 0 && advice.starts_with("did you mean"))
        throw Refusal(Fault::invalid,
                      fmt::format("there is a budget for {}, which no worker has ever had; {}",
                                  text::quote(budget.resource), advice));
    }
  }
}

}  // namespace

template <class Item>
std::set<Item> Configuration::get_list(std::string_view name) const {
  return nlohmann::json::parse(get(name).value_or("[]")).get<std::set<Item>>();
}

template <class Item>
bool Configuration::set_listed(std::string_view name, const Item& item, bool is_listed) {
  std::set<Item> items = get_list<Item>(name);
  if (!(is_listed ? items.insert(item).second : items.erase(item) > 0)) return false;
  if (items.size() > limits::max_paused_kinds)
    throw Refusal(Fault::too_many,
                  fmt::format("at most {0} handlers and {0} labels can be paused at once; resume one",
                              limits::max_paused_kinds));
  set(name, nlohmann::json(items).dump());
  return true;
}

void Configuration::read() {
  if (!options_.run) {
    const std::string_view usual = get("grouping") ? policy_of_old_queues : policy_of_new_queues;
    std::string text = get("policy").value_or(std::string{policy::built_in_text(usual).value_or("")});
    policy_name_ = get("policy_name").value_or(std::string{usual});
    const auto labels = get_list<job::Labels::value_type>("paused_labels");
    Divisions divisions{get("by_length") == "1", {labels.begin(), labels.end()}};
    if (!rules_ || rules_->text() != text || rules_->divisions() != divisions)
      rules_ = std::make_unique<Rules>(policy_name_, std::move(text), options_.owner, std::move(divisions));
  } else if (!rules_) {
    rules_ = std::make_unique<Rules>(options_.run->policy, options_.run->has);
  }
  constexpr std::int64_t none = store::Streams::no_grouping;
  tables_.streams.set_grouping(get("grouping") == rules_->grouping() ? number(grouping_setting(), none)
                                                                     : none);
  if (options_.run) return;

  members_ = store::read_members(tables_.transaction.database());
  paused_ = get("paused") == "1";
  paused_handlers_ = get_list<std::string>("paused_handlers");
  marks_ = nlohmann::json::parse(get("worker_marks").value_or("{}")).get<Marks>();
  resource_names_.read();
  const std::vector<std::string> open = store::decode_keys(get("open_labels").value_or("[]"));
  open_labels_ = options_.serving ? options_.open_labels : std::set<std::string>{open.begin(), open.end()};
  max_queued_ = options_.max_queued.value_or(number("max_queued", default_max_queued));
  keep_ = options_.keep.value_or(Duration{number("keep_us", default_keep.count())});
}

void Configuration::install() {
  if (!options_.run && !get("grouping") && !get("policy")) {
    set("policy", rules_->text());
    set("policy_name", policy_name_);
  }
  if (!is_installed()) {
    const std::int64_t next = std::max(number(shared_grouping, 0), number(run_grouping, 0)) + 1;
    set("grouping", rules_->grouping());
    set(grouping_setting(), std::to_string(next));
    tables_.streams.set_grouping(next);
    tables_.transaction.on_rollback([this] { tables_.streams.set_grouping(store::Streams::no_grouping); });
  }
  if (const std::string basis = rules_->spec().basis(); get("basis") != basis) {
    store::forget_usage_not_on(tables_.transaction.begin(), basis);
    set("basis", basis);
  }
  if (options_.run) return;
  set("open_labels", store::encode_keys({open_labels_.begin(), open_labels_.end()}));
  set("max_queued", std::to_string(max_queued_));
  set("keep_us", std::to_string(keep_.count()));
}

bool Configuration::apply(const PolicyFile& policy) try {
  if (policy.text == rules_->text() && policy.name == policy_name_ && get("policy") == policy.text)
    return false;
  const Rules fresh{policy.name, policy.text, options_.owner};
  refuse_misspelt_budgets(fresh.spec(), resource_names_.offered());
  const store::Lookup& lookup = tables_.lookup;
  std::vector<feeder::PageWanted> heads;
  for (const store::StreamRecord& stream : lookup.streams(tables_.streams.grouping(), "", lines_sampled))
    heads.push_back({stream.id, {}, 1});
  std::vector<JobId> firsts;
  for (const std::vector<feeder::Row>& page : lookup.pages(heads)) firsts.push_back(page.at(0).place.job);
  for (const store::JobRecord& job : lookup.jobs(firsts)) {
    try {
      if (rules_->try_to_place(job)) static_cast<void>(fresh.place(job));
    } catch (const std::invalid_argument& error) {
      throw Refusal(
          Fault::conflict,
          fmt::format(
              "under that policy job {} could not run: {}. Change the policy, or cancel such jobs first",
              static_cast<std::int64_t>(job.id), error.what()));
    }
  }
  set("policy", policy.text);
  set("policy_name", policy.name);
  return true;
} catch (const text::InputError& error) {
  throw Refusal(Fault::invalid, error.what());
}

void Configuration::set_member(const std::string& user, const store::Member& member) {
  store::write_member(tables_.transaction.begin(), user, member);
  tables_.transaction.on_rollback(
      [this, user, before = std::exchange(members_[user], member)] { members_[user] = before; });
}

void Configuration::set_paused(bool paused) {
  set("paused", paused ? "1" : "0");
  tables_.transaction.on_rollback([this, before = std::exchange(paused_, paused)] { paused_ = before; });
}

bool Configuration::set_paused_handler(const std::string& handler, bool paused) {
  if (!set_listed("paused_handlers", handler, paused)) return false;
  tables_.transaction.on_rollback(
      [this, before = std::exchange(paused_handlers_, get_list<std::string>("paused_handlers"))] {
        paused_handlers_ = before;
      });
  return true;
}

bool Configuration::set_paused_label(const job::Labels::value_type& label, bool paused) {
  return set_listed("paused_labels", label, paused);
}

bool Configuration::is_paused(const std::string& user, const Resources& need) const {
  return member(user).paused || need.contains(has_a_paused_label) ||
         (!paused_handlers_.empty() && paused_handlers_.contains(std::string{core::handler_in(need)}));
}

bool Configuration::relabel(store::JobRecord& job) const {
  const store::Member& own = member(job.user);
  if (own.relabelled.empty()) return false;
  const std::map<std::string, std::string> before{job.labels.begin(), job.labels.end()};
  std::map<std::string, std::string> labels = before;
  for (const auto& [name, last_job] : own.relabelled) {
    if (job.id > last_job) continue;
    labels.erase(name);
    if (const auto given = std::ranges::find(own.labels, name, &job::Labels::value_type::first);
        given != own.labels.end())
      labels.insert(*given);
  }
  job.labels.assign(labels.begin(), labels.end());
  return labels != before;
}

void Configuration::set_mark(const std::string& worker, Mark mark) {
  tables_.transaction.on_rollback([this, before = marks_] { marks_ = before; });
  marks_[worker] = mark;
  if (mark == Mark::none) marks_.erase(worker);
  set("worker_marks", nlohmann::json(marks_).dump());
}

const store::Member& Configuration::member(const std::string& user) const {
  static const store::Member plain;
  const auto found = members_.find(user);
  return found == members_.end() ? plain : found->second;
}

std::optional<std::string> Configuration::get(std::string_view name) const {
  return store::read_setting(tables_.transaction.database(), name);
}

std::int64_t Configuration::number(std::string_view name, std::int64_t otherwise) const {
  const std::optional<std::string> value = get(name);
  return value ? std::stoll(*value) : otherwise;
}

void Configuration::set(std::string_view name, std::string_view value) {
  if (get(name) != value) store::write_setting(tables_.transaction.begin(), name, value);
}

std::string_view Configuration::grouping_setting() const {
  return options_.run ? run_grouping : shared_grouping;
}

}  // namespace fairfeed::queue
