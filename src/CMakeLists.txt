# The parts, each after those that it uses. docs/architecture.md draws them.
add_library(fairfeed_public INTERFACE)
target_include_directories(fairfeed_public INTERFACE ${PROJECT_SOURCE_DIR}/include)

fairfeed_part(core SOURCES fair_share.cpp policy.cpp tree.cpp units.cpp)

fairfeed_part(os SOURCES descriptor.cpp folder.cpp local_socket.cpp signals.cpp)

fairfeed_part(text SOURCES display.cpp numbers.cpp utf8.cpp PRIVATE fmt::fmt PkgConfig::utf8proc)

fairfeed_part(workload
  SOURCES job_file.cpp json_lines.cpp lines.cpp problems.cpp table.cpp
  USES fairfeed_core fairfeed_text
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

fairfeed_part(feeder SOURCES feeder.cpp job.cpp streams.cpp USES fairfeed_core)

fairfeed_part(store
  SOURCES sqlite/database.cpp sqlite/earlier_jobs.cpp sqlite/encoding.cpp sqlite/queue.cpp
          sqlite/queue_source.cpp sqlite/schema.cpp sqlite/submission.cpp sqlite/tally.cpp
  USES fairfeed_feeder
  PRIVATE fairfeed_os fairfeed_text fmt::fmt nlohmann_json::nlohmann_json SQLite::SQLite3)

fairfeed_part(slots SOURCES board.cpp seat.cpp segment.cpp USES fairfeed_feeder fairfeed_os)

fairfeed_part(worker
  SOURCES attempt.cpp command_worker.cpp output.cpp pool.cpp shell.cpp worker.cpp
  USES fairfeed_public fairfeed_slots)

fairfeed_part(cli
  SOURCES bars.cpp drain.cpp dry_run.cpp forecast.cpp json.cpp load.cpp run.cpp run_options.cpp summary.cpp
          table.cpp
  USES fairfeed_store fairfeed_text fairfeed_worker fairfeed_workload
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json)

add_executable(fairfeed cli/main.cpp)
target_link_libraries(fairfeed PRIVATE fairfeed_cli CLI11::CLI11)
target_compile_definitions(fairfeed PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
set_target_properties(fairfeed PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# What a program links for <fairfeed/worker.h>. It sees the public headers and no others.
add_library(fairfeed_worker_api INTERFACE)
target_link_libraries(fairfeed_worker_api INTERFACE fairfeed_public $<LINK_ONLY:fairfeed_worker>)
target_compile_features(fairfeed_worker_api INTERFACE cxx_std_20)
add_library(fairfeed::worker ALIAS fairfeed_worker_api)
