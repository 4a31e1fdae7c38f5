add_library(bench_harness STATIC harness.cpp)
target_link_libraries(bench_harness PUBLIC fairfeed_os fairfeed_text ${fmt})

add_executable(fairfeed-no-ops no_ops_main.cpp sqlite_loop.cpp)
target_link_libraries(fairfeed-no-ops PRIVATE fairfeed_allocator bench_harness fairfeed_run)
fairfeed_link_statically(fairfeed-no-ops) # as the program is

add_executable(fairfeed-bench backlog.cpp beanstalk.cpp commands.cpp fairness.cpp forecasts.cpp goals.cpp growth.cpp
                              library.cpp long_jobs.cpp main.cpp neighbours.cpp node.cpp postgres.cpp python.cpp queue.cpp
                              served.cpp simulator.cpp skip_locked.cpp slots.cpp soak.cpp sqlite_loop.cpp)
target_link_libraries(fairfeed-bench PRIVATE bench_harness test_basics fairfeed_api fairfeed_client fairfeed_workload
                                             fairfeed::scheduler)
target_compile_definitions(fairfeed-bench PRIVATE FAIRFEED_PROGRAM="$<TARGET_FILE:fairfeed>"
                                                  FAIRFEED_NO_OPS="$<TARGET_FILE:fairfeed-no-ops>"
                                                  FAIRFEED_PYTHON="${Python3_EXECUTABLE}"
                                                  FAIRFEED_TRACES="${PROJECT_SOURCE_DIR}/../shared/traces")
set_target_properties(fairfeed-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(fairfeed-bench fairfeed fairfeed-no-ops python_core)
if(FAIRFEED_BOINC)
  target_sources(fairfeed-bench PRIVATE boinc.cpp boinc_hosts.cpp)
  target_link_libraries(fairfeed-bench PRIVATE test_site)
  target_compile_definitions(fairfeed-bench PRIVATE FAIRFEED_BOINC)
endif()
