add_executable(fairfeed-bench backlog.cpp beanstalk.cpp commands.cpp fairness.cpp goals.cpp harness.cpp library.cpp
                              main.cpp no_op_queue.cpp postgres.cpp python.cpp queue.cpp served.cpp simulator.cpp
                              skip_locked.cpp slots.cpp soak.cpp sqlite_loop.cpp)
target_link_libraries(fairfeed-bench PRIVATE test_basics fairfeed_client fairfeed_store fairfeed_slots fairfeed::scheduler fairfeed::worker fairfeed_text fmt::fmt)
target_compile_definitions(fairfeed-bench PRIVATE FAIRFEED_PROGRAM="$<TARGET_FILE:fairfeed>"
                                                  FAIRFEED_PYTHON="${Python3_EXECUTABLE}"
                                                  FAIRFEED_TRACES="${PROJECT_SOURCE_DIR}/../shared/traces")
set_target_properties(fairfeed-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(fairfeed-bench fairfeed python_core)
if(FAIRFEED_BOINC)
  target_sources(fairfeed-bench PRIVATE boinc.cpp)
  target_link_libraries(fairfeed-bench PRIVATE test_site)
  target_compile_definitions(fairfeed-bench PRIVATE FAIRFEED_BOINC)
endif()
