// The keys of a policy file that describe limits, rates and preemption.
#pragma once

#include <vector>

#include "document/document.h"
#include "policy/spec.h"

namespace fairfeed::policy {

using document::Document;
using document::Names;

/// Reads a table of amounts, such as `{ cpus = 4, memory = "8G" }`.
Resources read_amounts(const Document& document, const toml::node& value);

/// Reads the keys `limit`, `backfill`, `max_bypass` and `max_lead`.
LimitSpec read_limit(const Document& document, const toml::table& table);

/// Reads the keys `rate` and `rate_burst`.
std::vector<Rate> read_rates(const Document& document, const toml::table& table, std::string& cost_label);

/// Reads a duration, which is no longer than the longest timeout.
core::Duration read_duration(const Document& document, const toml::node& value);

/// Reads the table `[preemption]`.
core::PreemptionRules read_preemption(const Document& document, const toml::node& value);

/// Reads a node's `budget`, and adds to its `limit` each resource that that lacks.
std::vector<core::Budget> read_budgets(const Document& document, const toml::node& value, Resources& limit);

}  // namespace fairfeed::policy
