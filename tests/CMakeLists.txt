find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_compile_options($<$<CONFIG:Release>:-O1>) # builds in half the time
set(CMAKE_UNITY_BUILD ON) # and GoogleTest's headers are read once for each program
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(test_support STATIC support/main.cpp support/manual.cpp support/user.cpp)
target_link_libraries(test_support PUBLIC test_basics GTest::gmock rapidcheck PRIVATE fairfeed_text)

# fairfeed_tests(FOLDER target...): one test program from the folder's sources, with the folder as its label.
function(fairfeed_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} test_support)
  gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${folder})
endfunction()

fairfeed_tests(core fairfeed_core)
fairfeed_tests(library fairfeed::scheduler fairfeed_core)
fairfeed_tests(threads fairfeed::scheduler)
fairfeed_tests(memory fairfeed::scheduler)
fairfeed_tests(policy fairfeed_policy fairfeed::scheduler)
fairfeed_tests(sim fairfeed::scheduler fairfeed_sim)
fairfeed_tests(text fairfeed_text)
fairfeed_tests(workload fairfeed_workload ZLIB::ZLIB)
fairfeed_tests(store fairfeed_store fairfeed_text)
fairfeed_tests(feeder fairfeed_store)
fairfeed_tests(slots fairfeed_slots Threads::Threads)
fairfeed_tests(worker fairfeed_store fairfeed_slots fairfeed::worker)

fairfeed_tests(cli fairfeed_cli nlohmann_json::nlohmann_json)
add_dependencies(cli_test fairfeed examples)

fairfeed_tests(queue fairfeed_queue fairfeed_client SQLite::SQLite3 fmt::fmt)
add_dependencies(queue_test fairfeed examples)

fairfeed_tests(postgres fairfeed_client fairfeed_queue fmt::fmt)
add_dependencies(postgres_test fairfeed)

if(FAIRFEED_BOINC)
  fairfeed_tests(boinc test_site nlohmann_json::nlohmann_json)
  target_compile_definitions(boinc_test PRIVATE FAIRFEED_COMPILER="${CMAKE_CXX_COMPILER}")
endif()

# The report, in Chromium. The page is the same whatever the build, so the sanitizers need not repeat this.
if(NOT FAIRFEED_SANITIZE)
  add_test(NAME Report.WorksInABrowser COMMAND node --test ${PROJECT_SOURCE_DIR}/web/test/report.test.js)
  set_tests_properties(Report.WorksInABrowser PROPERTIES LABELS web ENVIRONMENT FAIRFEED=$<TARGET_FILE:fairfeed>)
endif()

# Another project can take in the library with add_subdirectory, and needs no package for it.
if(NOT FAIRFEED_SANITIZE)
  add_test(NAME Consumer.BuildsTheLibraryAlone
    COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${CMAKE_CURRENT_BINARY_DIR}/consumer
            --build-generator ${CMAKE_GENERATOR} --build-noclean --test-command consumer)
endif()
