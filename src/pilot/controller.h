// Keeps as many pilots on a cluster as a queue's backlog needs.
//
// It stores nothing. Each pilot has a token of the queue, which is made before the pilot is submitted and is
// revoked when the pilot is over. So the tokens say which pilots are this pool's, however the last run ended.
#pragma once

#include "client/link.h"
#include "os/signals.h"
#include "pilot/cluster.h"

namespace fairfeed::pilot {

/// Runs until a signal other than SIGCHLD comes, and leaves the pilots as they are. It outlasts any failure
/// of the cluster or the server, and throws only if the queue refuses it.
void keep_pool(client::Channel& queue, Cluster& cluster, const Plan& plan, os::Signals& signals);

}  // namespace fairfeed::pilot
