// The statements that are run for each of many jobs. The comment beside each lists its parameters in order.
#pragma once

#include "store/driver.h"

namespace fairfeed::store::op {

// Jobs
extern const Operation insert_job;           ///< its columns
extern const Operation read_job;             ///< id
extern const Operation read_work;            ///< id
extern const Operation read_owner;           ///< id
extern const Operation read_searched_texts;  ///< id
extern const Operation read_state;           ///< id
extern const Operation find_job_by_key;      ///< key, user
extern const Operation set_job_position;     ///< id, stream, priority, sort
extern const Operation set_job_labels;       ///< id, labels
extern const Operation delete_job;           ///< id

// Queued jobs and their streams
extern const Operation join_line;           ///< its columns
extern const Operation leave_line;          ///< stream, rank, sort, job
extern const Operation read_page;           ///< stream, rank, sort, job, limit
extern const Operation locate_job;          ///< stream, rank, sort, job
extern const Operation insert_stream;       ///< its columns
extern const Operation read_stream;         ///< id
extern const Operation find_stream;         ///< keys
extern const Operation find_live_streams;   ///< user
extern const Operation find_busy_streams;   ///< user
extern const Operation find_next_priority;  ///< stream, rank

// Held jobs, and those that are still being submitted
extern const Operation hold_job;              ///< its columns
extern const Operation release_job;           ///< job
extern const Operation set_blockers;          ///< job, number
extern const Operation reduce_blockers;       ///< job, number
extern const Operation insert_dependency;     ///< awaited job, job
extern const Operation delete_dependency;     ///< awaited job, job
extern const Operation find_dependents;       ///< awaited job, limit
extern const Operation note_end;              ///< job; it does nothing if no other job comes after it
extern const Operation forget_end;            ///< job
extern const Operation read_barrier_state;    ///< id
extern const Operation insert_casualty;       ///< job, cause
extern const Operation delete_casualty;       ///< job
extern const Operation find_casualties;       ///< cause, limit
extern const Operation note_retried_cause;    ///< job; it does nothing if the job has no casualties
extern const Operation forget_retried_cause;  ///< job
extern const Operation find_arrivals;         ///< transaction, last job seen, limit
extern const Operation delete_arrival;        ///< job
extern const Operation find_open_upload;      ///< job

// Unique keys and sequences
extern const Operation insert_live_key;      ///< its columns
extern const Operation read_live_keys;       ///< job
extern const Operation find_first_with_key;  ///< user, name, submitter
extern const Operation take_live_key;        ///< job, submitter
extern const Operation delete_live_key;      ///< job, submitter
extern const Operation end_parking;          ///< job, the time for which parked jobs are held

// Attempts
extern const Operation insert_attempt;              ///< its columns
extern const Operation read_attempts;               ///< job
extern const Operation read_last_attempt_if_ended;  ///< job; it finds none if others have yet to be told
extern const Operation delete_unstarted_attempt;    ///< job
extern const Operation overturn_verdict;            ///< job
extern const Operation delete_attempts;             ///< job
extern const Operation insert_result;               ///< its columns
extern const Operation delete_results;              ///< job
extern const Operation delete_logs;                 ///< job

// Users
extern const Operation add_to_tally;              ///< its columns
extern const Operation add_to_daily_usage;        ///< its columns
extern const Operation insert_standing;           ///< its columns
extern const Operation delete_standing;           ///< path
extern const Operation delete_standings_between;  ///< lower path, higher path
extern const Operation insert_receipt;            ///< its columns

}  // namespace fairfeed::store::op
