#include "proxy/admission.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "core/limits.h"
#include "policy/build.h"
#include "text/numbers.h"

namespace fairfeed::proxy {
namespace {

using Seconds = std::chrono::duration<double>;

// A policy file's names of resources are in lower case, so it cannot have this one.
constexpr std::string_view slots_resource = "Slots";

Refusal overloaded(const char* code, const std::string& cause) {
  return {429, code, cause + "; send fewer requests at once"};
}

Refusal waited_too_long(const Settings& settings) {
  return {429, "waited_too_long",
          "the request could not start within " + text::format_duration(settings.max_wait) +
              ", as the server is busy or you are at a limit or rate of your own"};
}

// Exchanges these values with the request's, and points its Subject at them.
void swap_in(Exchange& exchange, policy::Classified& classified) {
  std::swap(exchange.classified, classified);
  exchange.keys = exchange.classified.keys;
  exchange.sort = exchange.classified.sort;
}

}  // namespace

Admission::Admission(const Settings& settings, Rules rules,
                     std::function<void(Exchange&, const Refusal&)> on_drop)
    : settings_(settings),
      rules_(std::make_unique<const Rules>(std::move(rules))),
      classifier_(std::make_unique<const policy::Classifier>(rules_->policy)),
      scheduler_(policy_for(*rules_),
                 {.on_drop =
                      [this, on_drop = std::move(on_drop)](core::Subject* subject, Drop why) {
                        Exchange& exchange = leave_queue(subject);
                        on_drop(exchange,
                                why == Drop::shed
                                    ? overloaded("shed", "the queue is full, and you have the most in it")
                                    : waited_too_long(settings_));
                      },
                  .counters = true}),
      slots_(settings.slots) {}

Policy<core::Subject*> Admission::policy_for(const Rules& rules) const {
  return resource_managed(bounded(policy::build_for_pointers(rules.policy), settings_.max_waiting),
                          Pool{{slots_resource, settings_.slots}}, rules.policy.backfill());
}

// A request whose key has been removed keeps its place, with the labels that it had.
void Admission::replace(Rules rules) {
  auto fresh = std::make_unique<const Rules>(std::move(rules));
  auto classifier = std::make_unique<const policy::Classifier>(fresh->policy);
  std::vector<std::pair<Exchange*, policy::Classified>> swapped;
  swapped.reserve(all_.size());
  try {
    for (Exchange* exchange : all_) {
      const bool is_listed = fresh->keys && fresh->keys->contains(exchange->key_hash);
      const KeyHolder* holder = (is_listed ? fresh->keys->at(exchange->key_hash) : exchange->holder).get();
      swap_in(*exchange, swapped.emplace_back(exchange, classify(*exchange, holder, *classifier)).second);
    }
    scheduler_.set_policy(policy_for(*fresh), RunningTasks::route);
  } catch (...) {
    for (auto& [exchange, old] : swapped) swap_in(*exchange, old);
    throw;
  }
  classifier_ = std::move(classifier);
  rules_ = std::move(fresh);
}

policy::Classified Admission::classify(const Exchange& exchange, const KeyHolder* holder,
                                       const policy::Classifier& classifier) const {
  return classifier.classify({[&](std::string_view label) -> std::string {
    const Request& request = exchange.request;
    if (label == "user") return exchange.user;
    if (label == "method") return std::string{request.method};
    if (label == "path") return std::string{request.path()};
    if (label == tokens_label)
      return fmt::to_string(settings_.weights.input *
                            estimated_input(request.body ? request.body->size() : 0));
    if (holder == nullptr) return "";
    const auto found = holder->labels.find(label);
    return found == holder->labels.end() ? "" : found->second;
  }});
}

void Admission::add(Exchange& exchange) {
  exchange.queued = Clock::now();
  Terms terms{.priority = exchange.holder ? exchange.holder->priority : 0,
              .deadline = exchange.queued.value() + settings_.max_wait};
  try {
    policy::Classified classified = classify(exchange, exchange.holder.get(), *classifier_);
    swap_in(exchange, classified);
  } catch (const std::invalid_argument& error) {
    throw Refusal(403, "refused_by_policy",
                  fmt::format("the proxy's policy cannot place this request: {}", error.what()));
  }
  if (rules_->counts_tokens)
    exchange.tokens.emplace(exchange.request.body ? exchange.request.body->size() : 0);
  terms.cost = static_cast<double>(exchange.classified.cost.millionths()) / 1e6;
  terms.kind = std::hash<std::string_view>{}(exchange.request.path());

  const PutResult<std::uint64_t> put = scheduler_.try_put(&exchange, terms);
  if (!put && put.cause == Refused::Cause::full)
    throw overloaded("queue_full", "too many of your requests are waiting");
  if (!put)
    throw Refusal(403, "refused_by_policy", "the proxy's policy would never let this request through");
  exchange.id = put.id;
  all_.insert(&exchange);
}

Exchange* Admission::next() {
  std::optional<Lease<core::Subject*>> lease = scheduler_.next();
  if (!lease) return nullptr;
  auto& exchange = static_cast<Exchange&>(*lease->task());
  exchange.id.reset();
  exchange.lease = std::move(lease);
  exchange.started = Clock::now();
  return &exchange;
}

void Admission::count(Exchange& exchange, std::string_view bytes) {
  if (!exchange.tokens || !exchange.lease) return;
  exchange.tokens->read(bytes, exchange.reply.is_event_stream());
  const double more =
      std::min(exchange.tokens->weighted(settings_.weights), limits::max_cost) - exchange.lease->cost();
  if (more > 0) exchange.lease->charge(more);
}

// A client that hangs up before a reply that does not stream has had the model working unseen. It pays for
// what recent requests have written in that time.
double Admission::final_cost(Exchange& exchange, bool has_hung_up) {
  if (exchange.upstream.empty()) return 0;
  if (!exchange.tokens) return exchange.lease.value().cost();
  TokenCount& tokens = *exchange.tokens;
  tokens.finish();
  if (exchange.reply.status >= 400 && !tokens.is_exact())
    return settings_.weights.input;  // the model did no work
  const double seconds = Seconds{exchange.ended.value() - exchange.started.value()}.count();
  if (tokens.is_exact() && tokens.output() > 0 && seconds > 0) {
    output_a_second_ += (tokens.output() / seconds - output_a_second_) / (output_a_second_ == 0 ? 1 : 8);
  }
  const double unseen =
      has_hung_up && exchange.reply.state == Reply::State::awaited ? output_a_second_ * seconds : 0;
  return std::min(tokens.weighted(settings_.weights) + settings_.weights.output * std::round(unseen),
                  limits::max_cost);
}

void Admission::release(Exchange& exchange, bool has_hung_up) {
  if (exchange.id) scheduler_.remove(exchange.id.value());
  if (exchange.lease) {
    exchange.ended = Clock::now();
    exchange.cost = final_cost(exchange, has_hung_up);
    exchange.lease->settle(exchange.cost);
    exchange.lease.reset();
  }
  leave_queue(&exchange);
}

std::vector<Exchange*> Admission::release_waiting() {
  std::vector<Exchange*> released;
  for (core::Subject* subject : scheduler_.remove_all({})) released.push_back(&leave_queue(subject));
  return released;
}

Exchange& Admission::leave_queue(core::Subject* subject) {
  auto& exchange = static_cast<Exchange&>(*subject);
  exchange.id.reset();
  all_.erase(&exchange);
  return exchange;
}

void Admission::set_slots(std::size_t slots) {
  if (std::exchange(slots_, slots) != slots) scheduler_.set_limit({}, {{slots_resource, slots}});
}

}  // namespace fairfeed::proxy
