# The parts, each after those that it uses. docs/architecture.md draws them.
add_library(fairfeed_public INTERFACE)
target_include_directories(fairfeed_public INTERFACE ${PROJECT_SOURCE_DIR}/include)

fairfeed_part(core
  SOURCES amount.cpp balance.cpp bounds.cpp bucket.cpp budgets.cpp charges.cpp controls.cpp fair_share.cpp floors.cpp
          forgetting.cpp handlers.cpp inspect.cpp lending.cpp limit.cpp machines.cpp needs.cpp node.cpp nodes.cpp orders.cpp
          overrides.cpp pool.cpp preemption.cpp promises.cpp ranking.cpp resources.cpp routing.cpp rule.cpp
          run_times.cpp search.cpp shape.cpp spending.cpp succession.cpp throttles.cpp tree.cpp units.cpp victims.cpp
  USES fairfeed_public)

fairfeed_part(library SOURCES controls.cpp engine.cpp slab.cpp tallies.cpp USES fairfeed_core Threads::Threads)

fairfeed_part(sim
  SOURCES accounts.cpp fleet.cpp job.cpp ledger.cpp machine.cpp metrics.cpp schedule.cpp simulate.cpp tuning.cpp
  USES fairfeed_core)

# A pick is many small steps, so inlining counts. So do the stalls of loading 16 bytes that were stored as 8.
fairfeed_optimize(3 fairfeed_core fairfeed_library fairfeed_sim)
fairfeed_optimize_sanitized(fairfeed_core fairfeed_library fairfeed_sim)
foreach(part core library sim)
  target_compile_options(fairfeed_${part} PRIVATE -fno-tree-slp-vectorize)
endforeach()

fairfeed_api(scheduler fairfeed_library $<LINK_ONLY:fairfeed_sim> Threads::Threads)
if(NOT FAIRFEED_PROGRAM)
  return()
endif()

# libcurl, libpq, libmicrohttpd and PAM are not linked. src/os/lazy.h loads each when it is first needed.
fairfeed_part(os
  SOURCES account.cpp descendants.cpp descriptor.cpp disk.cpp folder.cpp lazy.cpp local_socket.cpp log_file.cpp
          machine.cpp program.cpp service_manager.cpp signals.cpp wait.cpp
  PRIVATE ${CMAKE_DL_LIBS})

fairfeed_part(text
  SOURCES composed.cpp
          dates.cpp decoder.cpp display.cpp input_error.cpp json.cpp metrics.cpp numbers.cpp say.cpp spelling.cpp
          table.cpp utf8.cpp
  PRIVATE ${fmt} nlohmann_json::nlohmann_json PkgConfig::RapidJSON PkgConfig::utf8proc)

fairfeed_part(document
  SOURCES document.cpp
  USES fairfeed_text tomlplusplus::tomlplusplus
  PRIVATE fairfeed_core ${fmt})

fairfeed_part(policy
  SOURCES build.cpp built_in.cpp classifier.cpp draw.cpp rate.cpp read.cpp read_gates.cpp spec.cpp unused.cpp vary.cpp
  USES fairfeed_core fairfeed_text
  PRIVATE fairfeed_document ${fmt})

fairfeed_part(job
  SOURCES array.cpp codec.cpp environment.cpp fields.cpp handler.cpp request.cpp spool.cpp
  USES fairfeed_core fairfeed_os fairfeed_text nlohmann_json::nlohmann_json
  PRIVATE ${fmt} PkgConfig::RapidJSON)

fairfeed_part(workload
  SOURCES accounting.cpp column_names.cpp cut.cpp dates_in_file.cpp described.cpp distribution.cpp grid_engine.cpp
          gunzip.cpp job_file.cpp json_lines.cpp lines.cpp other_formats.cpp pbs.cpp problems.cpp records.cpp sacct.cpp
          sacct_json.cpp sacct_rows.cpp swf.cpp table.cpp table_trace.cpp texts.cpp trace.cpp trace_builder.cpp
  USES fairfeed_job
  PRIVATE fairfeed_document ${fmt} ZLIB::ZLIB)

fairfeed_part(feeder
  SOURCES feeder.cpp job.cpp streams.cpp
  USES fairfeed_job)

fairfeed_part(store
  SOURCES accounting.cpp archive.cpp arrivals.cpp barriers.cpp casualties.cpp environments.cpp schedules.cpp spending.cpp
          backoff.cpp live_keys.cpp results.cpp claims.cpp copy.cpp deferred_entries.cpp deferred_writes.cpp
          dependencies.cpp earlier_jobs.cpp
          encoding.cpp events.cpp folder.cpp history.cpp import.cpp import_after.cpp kinds.cpp lifecycle.cpp lines.cpp
          lock.cpp logs.cpp lookup.cpp machines.cpp maintenance.cpp operations.cpp queue.cpp receipts.cpp sessions.cpp
          settings.cpp source.cpp store.cpp streams.cpp summary.cpp tallies.cpp tokens.cpp transaction.cpp transition.cpp
          uploads.cpp usages.cpp watch.cpp postgres/connection.cpp postgres/driver.cpp postgres/leader_lease.cpp
          postgres/read_ahead.cpp postgres/rpc.cpp postgres/schema.cpp postgres/submit.cpp postgres/wire.cpp
          sqlite/driver.cpp sqlite/queue.cpp sqlite/salvage.cpp sqlite/schema.cpp
  USES fairfeed_feeder
  PRIVATE ${fmt} PkgConfig::sodium SQLite::SQLite3 Threads::Threads)
target_include_directories(fairfeed_store SYSTEM PRIVATE ${pq_INCLUDE_DIRS})

fairfeed_part(slots
  SOURCES connection.cpp outlet.cpp segment.cpp worker.cpp
  USES fairfeed_public fairfeed_feeder)
fairfeed_api(worker fairfeed_slots)
# A program that links fairfeed::worker needs none of the libraries that the feeder's side does.
set_source_files_properties(slots/outlet.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(${PROJECT_SOURCE_DIR}/cmake/web.cmake)
fairfeed_part(report
  SOURCES csv.cpp job_sample.cpp json.cpp page.cpp results.cpp series.cpp tables.cpp verdict.cpp
  USES fairfeed_sim fairfeed_text
  PRIVATE fairfeed_web ${fmt})

fairfeed_part(queue
  SOURCES admission.cpp caller.cpp capacity.cpp commands.cpp configuration.cpp cron.cpp demand.cpp
          barrier_adder.cpp dispatch.cpp dispatcher.cpp handler_figures.cpp handler_lists.cpp member_controls.cpp
          estimate.cpp health.cpp leases.cpp meter.cpp options.cpp past.cpp past_machines.cpp pools.cpp resource_names.cpp
          recurring.cpp roster.cpp rules.cpp run_times.cpp service.cpp shortage.cpp submission.cpp what_if.cpp
  USES fairfeed_policy fairfeed_report fairfeed_slots fairfeed_store
  PRIVATE ${fmt} ${time_zones})

include(${PROJECT_SOURCE_DIR}/cmake/openapi.cmake)
fairfeed_part(api
  SOURCES access.cpp admin.cpp bodies.cpp change.cpp events.cpp frontend.cpp inboxes.cpp logs.cpp metrics.cpp ps.cpp
          receipt.cpp routes.cpp schedules.cpp show.cpp sign_in.cpp submit.cpp usage.cpp watch.cpp why.cpp work.cpp
          selection.cpp tokens.cpp users.cpp workers.cpp
  USES fairfeed_queue
  PRIVATE fairfeed_openapi ${fmt})
target_compile_definitions(fairfeed_api PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")

fairfeed_part(client
  SOURCES address.cpp agent.cpp attachment.cpp by_database.cpp by_http.cpp by_socket.cpp handler.cpp link.cpp
          log_reader.cpp queue.cpp upload.cpp
  USES fairfeed_public fairfeed_job
  PRIVATE fairfeed_store ${fmt} Threads::Threads)
target_include_directories(fairfeed_client SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
fairfeed_api(client fairfeed_client fairfeed::scheduler)

fairfeed_part(worker
  SOURCES attempt.cpp cgroup.cpp devices.cpp environment.cpp gpus.cpp guard.cpp home.cpp login.cpp output.cpp pool.cpp
          pool_keeper.cpp process.cpp shell.cpp terminal.cpp watch.cpp work.cpp
  USES fairfeed_client fairfeed_slots
  PRIVATE ${fmt})

fairfeed_part(server
  SOURCES browser.cpp coordinator.cpp http.cpp listen.cpp listeners.cpp node.cpp serve.cpp session.cpp
  USES fairfeed_api fairfeed_worker Threads::Threads
  PRIVATE fairfeed_web ${fmt})
target_include_directories(fairfeed_server SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})

fairfeed_part(proxy
  SOURCES admission.cpp balancer.cpp body.cpp clients.cpp forwarding.cpp identity.cpp keys.cpp message.cpp proxy.cpp
          records.cpp tokens.cpp upstreams.cpp
  USES fairfeed::scheduler fairfeed_policy fairfeed_server
  PRIVATE fairfeed_document ${fmt} PkgConfig::sodium)
target_include_directories(fairfeed_proxy SYSTEM PRIVATE ${curl_INCLUDE_DIRS} ${microhttpd_INCLUDE_DIRS})

fairfeed_part(slurm
  SOURCES columns.cpp commands.cpp dependencies.cpp flags.cpp jobs.cpp launch.cpp options.cpp relay.cpp request.cpp
          runner.cpp sacct.cpp sbatch.cpp scancel.cpp scontrol.cpp script.cpp sinfo.cpp squeue.cpp srun.cpp step.cpp
          values.cpp
  USES fairfeed_client
  PRIVATE ${fmt})

fairfeed_part(pilot
  SOURCES controller.cpp kubernetes.cpp slurm.cpp tool.cpp
  USES fairfeed_client
  PRIVATE ${fmt})

fairfeed_part(run
  SOURCES run.cpp
  USES fairfeed_queue fairfeed_worker fairfeed_workload
  PRIVATE ${fmt})

fairfeed_part(cli
  SOURCES bars.cpp flag.cpp forecast.cpp input.cpp listening.cpp machine.cpp output.cpp policy_check.cpp
          policy_options.cpp proxy.cpp run.cpp run_options.cpp
          summary.cpp terminal.cpp help/completions.cpp help/manual.cpp queue/admin.cpp
          queue/pilot.cpp queue/events.cpp queue/job_flags.cpp queue/pipeline.cpp queue/schedule.cpp queue/shell.cpp
          queue/usage.cpp queue/workers.cpp
          queue/change.cpp queue/move.cpp queue/print.cpp queue/serve.cpp queue/session.cpp queue/show.cpp
          queue/submit.cpp queue/work.cpp trace/grid.cpp trace/history.cpp trace/progress.cpp trace/replay.cpp
          trace/simulate.cpp trace/study.cpp trace/tune.cpp
  USES fairfeed_pilot fairfeed_proxy fairfeed_report fairfeed_run fairfeed_slurm
  PRIVATE ${fmt})

# With glibc's, a busy feeder spends a quarter of its time allocating. A sanitizer brings its own, and the libraries
# leave the choice to their program.
add_library(fairfeed_allocator INTERFACE)
if(NOT FAIRFEED_SANITIZE)
  target_link_libraries(fairfeed_allocator INTERFACE PkgConfig::jemalloc)
endif()

add_executable(fairfeed cli/main.cpp cli/queue/arguments.cpp)
set_target_properties(fairfeed PROPERTIES UNITY_BUILD ON)
target_link_libraries(fairfeed PRIVATE fairfeed_allocator fairfeed_cli CLI11::CLI11)
target_compile_definitions(fairfeed PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
set_target_properties(fairfeed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
fairfeed_link_statically(fairfeed)

# Little time is spent in flags, printing and TOML, and they build sooner so.
fairfeed_optimize(1 fairfeed fairfeed_cli fairfeed_document fairfeed_pilot fairfeed_slurm)
fairfeed_optimize_sanitized(fairfeed_feeder fairfeed_store)
if(NOT FAIRFEED_BOINC)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/boinc.cmake)
fairfeed_part(boinc
  SOURCES log.cpp project.cpp
          segment/debug_info.cpp segment/find_layout.cpp segment/layout.cpp segment/layout_file.cpp
          segment/record.cpp segment/segment.cpp
          database/connection.cpp database/results.cpp database/scales.cpp database/tables.cpp
          classes/evidence.cpp classes/groups.cpp classes/host_classes.cpp
          feed/array.cpp feed/catalog.cpp feed/change_poller.cpp feed/feed.cpp feed/filler.cpp feed/forecast.cpp
          feed/gates.cpp feed/header.cpp feed/history_file.cpp feed/probes.cpp feed/quotas.cpp feed/report.cpp
          feed/router.cpp feed/slot_quota.cpp feed/supply.cpp
  USES fairfeed_feeder fairfeed_os fairfeed_policy fairfeed_boinc_data absl::btree ${fmt}
  PRIVATE fairfeed_document nlohmann_json::nlohmann_json PkgConfig::libdw PkgConfig::mariadb pugixml::pugixml)
fairfeed_optimize_sanitized(fairfeed_boinc)

add_executable(fairfeed-boinc cli/boinc/check.cpp cli/boinc/daemon.cpp cli/boinc/main.cpp cli/boinc/metrics.cpp
                              cli/boinc/options.cpp cli/boinc/pause.cpp cli/boinc/status.cpp cli/boinc/users.cpp)
target_link_libraries(fairfeed-boinc PRIVATE fairfeed_boinc fairfeed_cli CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(fairfeed-boinc PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
set_target_properties(fairfeed-boinc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_target_properties(fairfeed-boinc PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
fairfeed_optimize(1 fairfeed-boinc)
