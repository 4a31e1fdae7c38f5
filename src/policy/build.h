// Turns a parsed policy file into a Policy, with the same builders that a program calls.
#pragma once

#include "core/subject.h"
#include "fairfeed/policy.h"
#include "policy/spec.h"

namespace fairfeed::policy {

/// Builds the policy, with new shared pools. Its jobs' keys must come from a Classifier of the same spec.
Policy<core::Subject> build(const Spec& spec);

/// Does the same for a scheduler that holds only pointers, so that its owner can change the keys of queued
/// jobs.
Policy<core::Subject*> build_for_pointers(const Spec& spec);

}  // namespace fairfeed::policy
