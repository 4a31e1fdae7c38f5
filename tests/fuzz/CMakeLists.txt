add_library(fuzz_targets STATIC files.cpp headers.cpp requests.cpp scripts.cpp slots.cpp)
target_link_libraries(fuzz_targets PRIVATE test_basics fairfeed_client fairfeed_proxy fairfeed_sim fairfeed_slurm
                                           fairfeed_workload fmt::fmt)

add_executable(fuzz_test inputs_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz_targets test_support)
target_precompile_headers(fuzz_test REUSE_FROM test_support)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS fuzz)

add_library(fuzz_entry OBJECT libfuzzer.cpp) # always, so that it is compiled and linted
target_link_libraries(fuzz_entry PRIVATE fuzz_targets)

if(FAIRFEED_SANITIZE MATCHES fuzzer)
  # The linker keeps the first copy of each template, so one that was not optimized here would slow every part.
  target_compile_options(fuzz_targets PRIVATE -O1)
  add_executable(fairfeed-fuzz $<TARGET_OBJECTS:fuzz_entry>)
  target_link_libraries(fairfeed-fuzz PRIVATE fuzz_targets)
  target_link_options(fairfeed-fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(fairfeed-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
