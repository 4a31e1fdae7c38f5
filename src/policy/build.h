// A policy file's tree, made with the same builders that a program calls.
#pragma once

#include "core/subject.h"
#include "fairfeed/policy.h"
#include "policy/spec.h"

namespace fairfeed::policy {

/// For jobs whose keys come from a Classifier of the same spec. Each call makes its named pools anew.
Policy<core::Subject> build(const Spec& spec);

}  // namespace fairfeed::policy
