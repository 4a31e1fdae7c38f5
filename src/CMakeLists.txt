# The parts, each after those that it uses. docs/architecture.md draws them.
add_library(fairfeed_public INTERFACE)
target_include_directories(fairfeed_public INTERFACE ${PROJECT_SOURCE_DIR}/include)

fairfeed_part(core
  SOURCES amount.cpp bucket.cpp charges.cpp controls.cpp fair_share.cpp floors.cpp inspect.cpp limit.cpp needs.cpp
          node.cpp nodes.cpp orders.cpp overrides.cpp pool.cpp resources.cpp routing.cpp rule.cpp search.cpp
          shape.cpp throttles.cpp tree.cpp units.cpp
  USES fairfeed_public)

fairfeed_part(library SOURCES engine.cpp slab.cpp USES fairfeed_core Threads::Threads)

fairfeed_part(sim
  SOURCES accounts.cpp job.cpp ledger.cpp machine.cpp metrics.cpp schedule.cpp simulate.cpp tuning.cpp
  USES fairfeed_core)

# A pick is many small steps, so inlining counts. So do the stalls of loading 16 bytes that were stored as 8.
fairfeed_optimize(3 fairfeed_core fairfeed_library fairfeed_sim)
foreach(part core library sim)
  target_compile_options(fairfeed_${part} PRIVATE -fno-tree-slp-vectorize)
endforeach()

fairfeed_api(scheduler fairfeed_library $<LINK_ONLY:fairfeed_sim> Threads::Threads)
if(NOT FAIRFEED_PROGRAM)
  return()
endif()

fairfeed_part(os SOURCES account.cpp capped_file.cpp descendants.cpp descriptor.cpp disk.cpp folder.cpp
                         local_socket.cpp machine.cpp signals.cpp supervisor.cpp)

fairfeed_part(text
  SOURCES dates.cpp display.cpp json.cpp metrics.cpp numbers.cpp spelling.cpp table.cpp utf8.cpp
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json PkgConfig::utf8proc)

fairfeed_part(document
  SOURCES document.cpp
  USES fairfeed_text tomlplusplus::tomlplusplus
  PRIVATE fairfeed_core fmt::fmt)

fairfeed_part(policy
  SOURCES build.cpp built_in.cpp classifier.cpp draw.cpp read.cpp read_gates.cpp spec.cpp vary.cpp
  USES fairfeed_core fairfeed_text
  PRIVATE fairfeed_document fmt::fmt)

fairfeed_part(workload
  SOURCES described.cpp distribution.cpp gunzip.cpp job_file.cpp json_lines.cpp lines.cpp problems.cpp records.cpp
          sacct.cpp sacct_rows.cpp swf.cpp table.cpp table_trace.cpp texts.cpp trace.cpp trace_builder.cpp
  USES fairfeed_core fairfeed_text
  PRIVATE fairfeed_document fmt::fmt nlohmann_json::nlohmann_json ZLIB::ZLIB)

fairfeed_part(feeder SOURCES feeder.cpp job.cpp streams.cpp USES fairfeed_core)

fairfeed_part(store
  SOURCES archive.cpp copy.cpp encoding.cpp ids.cpp lines.cpp queue.cpp tokens.cpp usages.cpp
          run/earlier_jobs.cpp run/queue_source.cpp run/run_journal.cpp run/submission.cpp run/tally.cpp
          shared/arrivals.cpp shared/chores.cpp shared/claims.cpp shared/dependencies.cpp shared/far_lines.cpp
          shared/jobs.cpp shared/kinds.cpp
          shared/logs.cpp shared/lookup.cpp shared/receipts.cpp shared/record.cpp shared/sessions.cpp shared/settings.cpp
          shared/shared_source.cpp shared/tallies.cpp shared/uploads.cpp shared/writer.cpp
          sqlite/driver.cpp sqlite/queue.cpp sqlite/salvage.cpp sqlite/schema.cpp
          postgres/connection.cpp postgres/dialect.cpp postgres/driver.cpp postgres/mail.cpp postgres/schema.cpp
          postgres/seat.cpp postgres/submit.cpp postgres/wire.cpp
  USES fairfeed_feeder
  PRIVATE fairfeed_os fairfeed_text fmt::fmt nlohmann_json::nlohmann_json PkgConfig::pq PkgConfig::sodium
          SQLite::SQLite3 Threads::Threads)

fairfeed_part(slots SOURCES board.cpp seat.cpp segment.cpp USES fairfeed_feeder fairfeed_os)

fairfeed_part(worker
  SOURCES attempt.cpp command_worker.cpp devices.cpp guard.cpp login.cpp output.cpp pool.cpp queue_worker.cpp shell.cpp
          worker.cpp
  USES fairfeed_public fairfeed_slots
  PRIVATE nlohmann_json::nlohmann_json ${pam_library})
fairfeed_api(worker fairfeed_worker)
# A program that links fairfeed::worker needs only this file of the part, and so does not need PAM.
set_source_files_properties(worker/worker.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

include(${PROJECT_SOURCE_DIR}/cmake/web.cmake)
fairfeed_part(report
  SOURCES csv.cpp json.cpp page.cpp results.cpp tables.cpp verdict.cpp
  USES fairfeed_sim
  PRIVATE fairfeed_text fairfeed_web fmt::fmt)

include(${PROJECT_SOURCE_DIR}/cmake/openapi.cmake)
fairfeed_part(queue
  SOURCES admission.cpp bodies.cpp capacity.cpp crew.cpp engine.cpp estimate.cpp fields.cpp handing.cpp health.cpp
          inboxes.cpp meter.cpp peak_use.cpp resource_names.cpp rules.cpp service.cpp what_if.cpp
          routes/access.cpp routes/admin.cpp routes/change.cpp routes/job_spec.cpp routes/look.cpp
          routes/metrics.cpp routes/receipt.cpp
          routes/routes.cpp routes/sign_in.cpp routes/submit.cpp routes/watch.cpp routes/why.cpp routes/work.cpp
  USES fairfeed_policy fairfeed_slots fairfeed_store nlohmann_json::nlohmann_json
  PRIVATE fairfeed_openapi fairfeed_report fmt::fmt)
target_compile_definitions(fairfeed_queue PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")

fairfeed_part(cluster SOURCES liaison.cpp node.cpp USES fairfeed_queue Threads::Threads)

fairfeed_part(server
  SOURCES browser.cpp http.cpp listen.cpp
  USES fairfeed_queue
  PRIVATE fairfeed_web fmt::fmt PkgConfig::microhttpd)

fairfeed_part(client
  SOURCES address.cpp by_database.cpp by_http.cpp leases.cpp link.cpp queue.cpp upload.cpp
  USES fairfeed_public fairfeed_os nlohmann_json::nlohmann_json
  PRIVATE fairfeed_store fairfeed_text PkgConfig::curl Threads::Threads)
fairfeed_api(client fairfeed_client fairfeed::scheduler)

fairfeed_part(cli
  SOURCES bars.cpp drain.cpp dry_run.cpp flag.cpp forecast.cpp input.cpp load.cpp output.cpp policy_check.cpp
          policy_options.cpp run.cpp run_options.cpp say.cpp summary.cpp terminal.cpp unused.cpp
          help/completions.cpp help/manual.cpp
          queue/admin.cpp queue/change.cpp queue/doors.cpp queue/folder.cpp queue/held.cpp queue/look.cpp
          queue/move.cpp queue/print.cpp queue/relay.cpp queue/serve.cpp queue/serve_database.cpp
          queue/serve_folder.cpp queue/session.cpp queue/stopping.cpp queue/submit.cpp queue/work.cpp
          trace/grid.cpp trace/history.cpp trace/progress.cpp trace/replay.cpp trace/simulate.cpp trace/study.cpp
          trace/tune.cpp
  USES fairfeed_client fairfeed_cluster fairfeed_policy fairfeed_report fairfeed_server fairfeed_store fairfeed_text
       fairfeed_worker fairfeed_workload
  PRIVATE fmt::fmt Threads::Threads)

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

# Little time is spent in flags, printing and TOML, and they build sooner so.
fairfeed_optimize(1 fairfeed fairfeed_cli fairfeed_document)
if(NOT FAIRFEED_BOINC)
  return()
endif()

include(${PROJECT_SOURCE_DIR}/cmake/boinc.cmake)
fairfeed_part(boinc
  SOURCES log.cpp project.cpp
          segment/debug_info.cpp segment/find_layout.cpp segment/layout.cpp segment/layout_file.cpp
          segment/record.cpp segment/segment.cpp
          database/connection.cpp database/results.cpp database/scales.cpp database/tables.cpp
          feed/array.cpp feed/catalog.cpp feed/crowding.cpp feed/feed.cpp feed/header.cpp feed/lookout.cpp
          feed/forecast.cpp feed/quotas.cpp feed/router.cpp feed/supply.cpp
  USES fairfeed_feeder fairfeed_os fairfeed_policy fairfeed_boinc_data absl::btree fmt::fmt
  PRIVATE fairfeed_document PkgConfig::libdw PkgConfig::mariadb pugixml::pugixml)

add_executable(fairfeed-boinc cli/boinc/check.cpp cli/boinc/daemon.cpp cli/boinc/main.cpp cli/boinc/metrics.cpp
                              cli/boinc/options.cpp cli/boinc/status.cpp cli/boinc/users.cpp)
target_link_libraries(fairfeed-boinc PRIVATE fairfeed_boinc fairfeed_cli CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(fairfeed-boinc PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
set_target_properties(fairfeed-boinc PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set_target_properties(fairfeed-boinc PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
fairfeed_optimize(1 fairfeed-boinc)
