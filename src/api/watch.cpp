// The dashboard's routes: recent activity, the live policy tree, and a replay under another policy.
#include <algorithm>

#include "api/access.h"
#include "job/codec.h"
#include "queue/what_if.h"
#include "text/input_error.h"

namespace fairfeed::api {
namespace {

constexpr std::size_t paused_users_shown = 100;
constexpr std::int64_t streams_of_a_paused_user = 20;

Json sample_json(const queue::Meter::Sample& sample) {
  Json users = Json::array();
  for (const auto& [user, part] : sample.users)
    users.push_back({user, part.service, part.entitlement, part.queued, seconds(part.oldest_wait)});
  return {{"from", seconds(sample.from)},
          {"to", seconds(sample.to)},
          {"service", sample.service},
          {"queued", sample.queued},
          {"users", std::move(users)}};
}

Json served_json(const queue::Meter& meter, const std::vector<std::string>& users) {
  Json all = Json::array();
  for (const std::string& user : users) {
    const queue::Served recent = meter.worst(user);
    all.push_back({{"user", user}, {"service", recent.service}, {"entitlement", recent.entitlement}});
  }
  return all;
}

// Reads the parameter `path`, which is a JSON list of keys.
Path path_from(const Fields& fields) {
  const Json keys = Json::parse(fields.has("path") ? fields.text("path", 4'096) : "[]", nullptr, false);
  if (!keys.is_array() || keys.size() > limits::max_policy_depth)
    refuse_field("path", R"(must be a list of keys in JSON, like ["physics", "ann"])");
  Path path;
  for (const Json& key : keys) path.push_back(text_in(key, "path", limits::max_name_bytes));
  return path;
}

// Returns the policy's node at `path`. The keys below a user reveal their jobs' labels, so only that user or
// an admin may look there.
const policy::NodeSpec& rule_at(const Call& call, const Path& path) {
  const policy::Spec& spec = call.service.rules().spec();
  const policy::NodeSpec* node = &spec.node(spec.root);
  for (const std::string& key : path) {
    if (node->is_leaf()) refuse_field("path", "is deeper than the policy");
    if (node->by == "user" && key != call.caller().name && !call.caller().is_admin())
      throw Refusal(Fault::forbidden, "only an admin may see inside another user's node");
    node = &spec.node(node->child_for(key));
  }
  return *node;
}

Json node_json(const NodeState& state, const policy::Spec& spec, const policy::NodeSpec& rule,
               const policy::NodeSpec* above) {
  const auto amounts = [](const Resources& all) { return job::json_of(all); };
  Resources held;  // only the resources that the policy limits
  for (const std::string& name : spec.resources()) held.set(name, state.held[name]);
  const auto pool = spec.pools.find(rule.pool);
  Json rates = Json::array();
  for (const Rate& rate : rule.rates) {
    if (!rate.counts_cost) rates.push_back(rate.count / rate.per.count());
  }
  const bool has_share = above != nullptr && above->has_shares();
  return {{"path", static_cast<const std::vector<std::string>&>(state.path)},
          {"order", policy::name_of(rule.order)},
          {"by", rule.by},
          {"is_leaf", rule.is_leaf()},
          {"share", has_share ? Json(state.share) : Json{}},
          {"usage", has_share ? Json(state.usage) : Json{}},
          {"has_waiting", state.waiting > 0},
          {"running", state.running},
          {"held", amounts(held)},
          {"limit", amounts(state.limit)},
          {"pool", rule.pool},
          {"pool_limit", amounts(pool != spec.pools.end() ? pool->second.capacity : Resources{})},
          {"rates", rates},
          {"paused", state.paused}};
}

// A paused user's jobs are kept out of the tree. This marks their nodes among the children of `path`, and
// adds those that the tree lacks. Returns how many it added.
std::size_t add_paused_users(const Service& service, const Path& path, std::vector<NodeState>& children) {
  const std::size_t before = children.size();
  std::size_t paused = 0;
  for (const auto& [user, member] : service.configuration().members()) {
    if (!member.paused || ++paused > paused_users_shown) continue;
    for (const store::StreamRecord& stream : service.busy_streams(user, streams_of_a_paused_user)) {
      for (const auto& [own, parent] : service.rules().route_of(stream.keys)) {
        if (own.size() != path.size() + 1 || !std::equal(path.begin(), path.end(), own.begin())) continue;
        const bool is_user = parent->by == "user";
        auto child = std::ranges::find(children, own, &NodeState::path);
        if (child == children.end()) {
          const double usual = parent->share_of(own.back());
          child = children.insert(
              child, {.path = own, .share = is_user ? member.share.value_or(usual) : usual, .paused = true});
        }
        child->paused = child->paused || is_user;
      }
    }
  }
  return children.size() - before;
}

}  // namespace

Result show_activity(Call& call) {
  const Fields fields{call.input, {"span", "since"}};
  const Duration wanted = fields.duration("span", queue::Meter::spans.back()).value_or(Duration{});
  const auto span = static_cast<std::size_t>(std::ranges::lower_bound(queue::Meter::spans, wanted) -
                                             queue::Meter::spans.begin());
  call.service.sample_if_due();
  const queue::Meter& meter = call.service.meter();
  Json samples = Json::array();
  const double since = fields.real("since").value_or(0);
  for (const queue::Meter::Sample& sample : meter.samples(span)) {
    if (seconds(sample.from) >= since) samples.push_back(sample_json(sample));
  }
  return json_reply({{"now", seconds(call.service.now().wall)},
                     {"span", seconds(queue::Meter::spans.at(span))},
                     {"since", seconds(meter.since())},
                     {"unit", meter.unit()},
                     {"is_mixed", meter.is_mixed()},
                     {"fairness", meter.fairness()},
                     {"short", served_json(meter, meter.short_users())},
                     {"doubtful", served_json(meter, meter.doubtful_users())},
                     {"samples", std::move(samples)}});
}

Result show_tree(Call& call) {
  const Fields fields{call.input, {"path", "limit"}};
  const Path path = path_from(fields);
  const policy::NodeSpec& rule = rule_at(call, path);
  if (call.service.feeder() == nullptr)
    throw Refusal(Fault::unavailable, "no server is feeding this queue, so it has no tree just now");
  const policy::Spec& spec = call.service.rules().spec();
  const core::Tree& tree = call.service.feeder()->tree();
  auto [busiest, count] = tree.children_of(
      path, static_cast<std::size_t>(fields.whole("limit", 0, limits::max_listed).value_or(50)));
  count += add_paused_users(call.service, path, busiest);
  Json children = Json::array();
  for (const NodeState& child : busiest)
    children.push_back(node_json(child, spec, spec.node(rule.child_for(child.path.back())), &rule));
  return json_reply({{"root", node_json(tree.state_of(tree.root()), spec, spec.node(spec.root), nullptr)},
                     {"children", std::move(children)},
                     {"count", count}});
}

Result try_policy(Call& call) try {
  const Fields fields{call.input, {"text", "span"}};
  const queue::Rules other{"policy", fields.required("text", limits::max_body_bytes),
                           call.service.options().owner};
  const Duration span = fields.duration("span", limits::max_timeout).value_or(std::chrono::days{7});
  return Reply{200, queue::replay_beside(call.service, other, call.service.now().wall - span)};
} catch (const text::InputError& error) {
  throw Refusal(Fault::invalid, error.what());
}

}  // namespace fairfeed::api
