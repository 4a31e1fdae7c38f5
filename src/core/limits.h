// Every bound that fairfeed enforces. The manual states the ones that a user can meet.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace fairfeed::limits {

// The largest id or count; exact in a double.
inline constexpr std::int64_t max_whole = 1'000'000'000'000'000;

// Policies
inline constexpr double min_share = 1e-6;
inline constexpr double max_share = 1e9;
inline constexpr double max_cost = 1e12;
inline constexpr std::int64_t max_burst = 1'000'000'000;
inline constexpr double max_size_weight = 100;
inline constexpr std::chrono::seconds min_period{1};  // of half_life and aging
inline constexpr std::size_t max_policy_depth = 32;
inline constexpr double max_amount = 1e15;  // in thousandths, it still fits 63 bits
inline constexpr double max_rate_per_second = 1e9;
inline constexpr std::chrono::hours max_refill{24 * 3653};
inline constexpr std::chrono::hours max_estimate{24 * 36525};

// How many forgotten nodes a tree keeps for reuse
inline constexpr std::size_t idle_nodes = 1'000;
inline constexpr std::size_t spare_nodes = 16;

// The counters of an idle key last at least until this many new keys have come
inline constexpr std::size_t counted_keys = 10'000;

// How much a tree remembers under the policy `balanced`
inline constexpr std::size_t remembered_keys = 4'096;  // that have no jobs
inline constexpr std::size_t remembered_kinds = 16;    // of job, for each key

// Preemption
inline constexpr std::size_t max_promises = 64;  // waiting jobs for which others are being stopped at once
inline constexpr std::chrono::seconds promise_patience{30};  // how long room is kept after the victims' grace
inline constexpr int max_stops = 1'000;

// Policy files
inline constexpr std::size_t max_policy_bytes = 8'000'000;
inline constexpr std::size_t max_policy_nodes = 1'000;
inline constexpr std::size_t max_policy_keys = 100'000;  // in one TOML table
inline constexpr std::size_t max_policy_resources = 64;  // in one limit
inline constexpr std::size_t max_key_dots = 16;
inline constexpr int max_level = 1'000'000'000;

// Job files. A row's text must fit one argument of execve, which Linux caps at 131,072 bytes.
inline constexpr std::size_t max_row_bytes = 128'000;
inline constexpr std::size_t max_lines_above_header = 50;
inline constexpr int max_json_depth = 16;
inline constexpr std::int64_t max_priority = max_whole;
inline constexpr std::int64_t max_retries = 1'000;
inline constexpr std::chrono::hours max_timeout{24 * 3650};
inline constexpr std::size_t max_indexed_bytes = 2'000;  // of a name in PostgreSQL
inline constexpr std::size_t max_errors_shown = 20;

// Simulations
inline constexpr std::size_t max_simulated_jobs = 100'000'000;
inline constexpr std::int64_t max_described_users = 1'000'000;
inline constexpr std::chrono::years max_arrival{10'000};
inline constexpr std::chrono::years max_simulated_time{100'000};  // a third of what the clock can count
inline constexpr std::size_t max_sacct_columns = 500;
inline constexpr std::size_t max_sacct_surplus = 1'000;  // separators, and newlines, in one row's free text
inline constexpr std::size_t max_candidates = 10'000;    // policies that one `tune` tries

// The feeder
inline constexpr std::size_t min_page = 4;
inline constexpr std::size_t max_page = 64;
inline constexpr std::size_t rows_in_memory = 131'072;  // pages shrink, down to min_page, to stay within it
inline constexpr int max_lost_workers = 10;  // a job whose worker dies this often is assumed to be the cause

// A shared queue
inline constexpr std::size_t max_body_bytes = 4'000'000;
inline constexpr std::size_t max_batch = 5'000;        // jobs in one request
inline constexpr std::size_t max_job_bytes = 120'000;  // a job and its metadata must fit in a slot
inline constexpr std::size_t max_name_bytes = 256;     // of a user, a batch, a worker, a label or a resource
inline constexpr std::size_t max_key_bytes = 512;
inline constexpr std::size_t max_folder_bytes = 4'096;
inline constexpr std::size_t max_request_id_bytes = 64;
inline constexpr std::size_t max_reason_bytes = 4'096;
inline constexpr std::int64_t max_listed = 1'000;                 // jobs, users or nodes in one reply
inline constexpr std::int64_t max_slots_of_a_worker = 1'000'000;  // the jobs that one worker can run at once
inline constexpr std::size_t max_pem_bytes = 1'000'000;
inline constexpr std::size_t max_labels = 32;
inline constexpr std::size_t max_job_and_environment_bytes = 126'000;  // these too must fit in a slot
inline constexpr std::size_t max_awaited_batches = 32;                 // of one job
inline constexpr std::int64_t max_array = 10'000'000;
inline constexpr std::int64_t max_schedules_of_a_user = 100;
inline constexpr std::size_t max_usage_rows = 100'000;
inline constexpr std::size_t max_typed_bytes = 1'024;         // in one request to a job's terminal
inline constexpr std::chrono::seconds terminal_patience{60};  // then a terminal whose user is silent hangs up
inline constexpr std::size_t max_dependencies = 1'000;        // of one job
inline constexpr std::size_t max_resource_names = 32;
inline constexpr std::int64_t max_devices = 1'024;  // of one kind, on one worker
inline constexpr std::int64_t max_streams_of_a_user = 1'000;
inline constexpr std::int64_t max_streams_with_handlers = 10'000;  // of a user, besides those
inline constexpr std::size_t max_handlers_of_a_worker = 100'000;
inline constexpr std::size_t max_handlers_of_all_workers = 1'000'000;  // a list that several have counts once
inline constexpr std::size_t max_handlers_in_metrics = 500;
inline constexpr std::size_t max_paused_kinds = 100;  // handlers, and as many labels
inline constexpr std::size_t max_progress_bytes = 256;
inline constexpr std::int64_t max_open_uploads = 64;  // for each submitter
inline constexpr std::size_t max_leases_at_once = 1'000;
inline constexpr std::size_t max_unanswered_polls = 16;  // earlier polls that one poll may report as lost
inline constexpr std::size_t max_named_workers = 10'000;
inline constexpr std::size_t max_pools = 100;      // of pilots
inline constexpr std::int64_t max_pilots = 5'000;  // in one pool
inline constexpr std::size_t max_connections = 8'000;
inline constexpr std::size_t max_connections_of_a_user = 256;   // also for an address that has sent no token
inline constexpr std::size_t max_bytes_of_a_user = 64'000'000;  // in requests not yet answered
inline constexpr std::size_t max_log_chunk = 1'000'000;
inline constexpr std::chrono::seconds max_long_poll{60};
inline constexpr std::chrono::milliseconds min_lease{100};
inline constexpr std::chrono::hours max_lease{24};
inline constexpr std::chrono::minutes lease_of_a_command{15};  // at first; see job::LeaseTerms
inline constexpr std::chrono::hours max_backoff{1};            // unless the job sets its own
inline constexpr double usual_jitter = 0.25;                   // of a job that sets its own backoff
inline constexpr std::size_t max_users_in_metrics = 50;
inline constexpr std::size_t max_replayed_attempts = 20'000;    // in a simulation that the server runs
inline constexpr std::size_t max_replayed_backlog = 1'000'000;  // waiting jobs, in one that a command runs
inline constexpr std::size_t max_sessions_of_a_caller = 16;
inline constexpr std::chrono::minutes link_lasts{10};
inline constexpr std::chrono::hours session_lasts{12};

// The proxy
inline constexpr std::size_t proxy_user_name_bytes = 256;
inline constexpr std::size_t proxy_body_in_memory = 256'000;      // a larger one goes to a file
inline constexpr std::size_t proxy_bodies_in_memory = 4'000'000;  // likewise, for all bodies together
inline constexpr std::size_t proxy_bodies_of_a_user = 10;         // as a multiple of the largest body
inline constexpr std::size_t proxy_bodies_in_all = 100;           // likewise
inline constexpr std::size_t proxy_unsent_reply = 65'536;         // then the upstream has to wait
inline constexpr std::size_t proxy_slowest_bytes_a_second = 10'000;
inline constexpr std::size_t proxy_spare_connections = 4'096;  // besides those that wait or have a slot
inline constexpr std::size_t proxy_bypassing = 256;            // requests at once
inline constexpr std::size_t proxy_bytes_read_for_usage = 1'000'000;  // of one event, or at a reply's end

// BOINC projects
inline constexpr std::size_t max_config_bytes = 8'000'000;
inline constexpr std::size_t max_layout_bytes = 1'000'000;
inline constexpr std::size_t max_layout_structs = 64;

// Slots and workers
inline constexpr std::size_t max_workers = 1'000;  // each needs a socket, and the usual file limit is 1,024
inline constexpr std::size_t slots_of_a_server = 2'048;  // for each worker on its machine
inline constexpr std::size_t max_slots = 4'096;
inline constexpr std::size_t max_output_in_memory = std::size_t{256} * 1024;
inline constexpr std::chrono::seconds kill_grace{2};  // between SIGTERM and SIGKILL, unless the job sets it
inline constexpr std::chrono::hours max_grace{1};
inline constexpr int max_signal = 64;
// A success that is reported up to this long after the job's timeout still counts, since reports take time.
inline constexpr std::chrono::milliseconds timeout_slack{500};
// A job is taken from its worker if the worker has not reported on it this long after its timeout and grace.
inline constexpr std::chrono::seconds report_patience{8};

}  // namespace fairfeed::limits
