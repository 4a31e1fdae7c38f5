add_library(fuzz_targets STATIC files.cpp libfuzzer.cpp requests.cpp slots.cpp)
target_link_libraries(fuzz_targets PRIVATE test_basics fairfeed_client fairfeed_queue fairfeed_sim fairfeed_workload fmt::fmt)

add_executable(fuzz_test inputs_test.cpp)
target_link_libraries(fuzz_test PRIVATE fuzz_targets test_support)
gtest_discover_tests(fuzz_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS fuzz)

if(FAIRFEED_SANITIZE MATCHES fuzzer)
  add_executable(fairfeed-fuzz libfuzzer.cpp)
  target_link_libraries(fairfeed-fuzz PRIVATE fuzz_targets)
  target_link_options(fairfeed-fuzz PRIVATE -fsanitize=fuzzer)
  set_target_properties(fairfeed-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endif()
