find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

add_compile_options(-O0) # builds in half the time
set(CMAKE_UNITY_BUILD ON) # and GoogleTest's headers are read once for each program
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(test_support STATIC support/main.cpp support/manual.cpp support/user.cpp)
target_link_libraries(test_support PUBLIC test_basics GTest::gmock rapidcheck PRIVATE fairfeed_text)
target_precompile_headers(test_support PRIVATE ${common_headers} <gmock/gmock.h>)

# fairfeed_tests(FOLDER target...): one test program from the folder's sources, with the folder as its label.
function(fairfeed_tests folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${folder}_test ${sources})
  target_link_libraries(${folder}_test PRIVATE ${ARGN} test_support)
  if(NOT folder STREQUAL memory) # which is optimized
    target_precompile_headers(${folder}_test REUSE_FROM test_support)
  endif()
  gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST PROPERTIES LABELS ${folder})
endfunction()

# The model is slow by design, so optimizing it saves more time than it takes.
add_library(test_model STATIC support/model.cpp)
target_link_libraries(test_model PUBLIC test_basics fairfeed_core)
target_compile_options(test_model PRIVATE -O1)

fairfeed_tests(core fairfeed_core)
fairfeed_tests(library fairfeed::scheduler test_model)
fairfeed_tests(threads fairfeed::scheduler)
fairfeed_tests(memory fairfeed::scheduler)
fairfeed_optimize(1 memory_test)
fairfeed_optimize_sanitized(memory_test)
fairfeed_tests(policy fairfeed_policy fairfeed::scheduler)
fairfeed_tests(sim fairfeed::scheduler fairfeed_sim fairfeed_policy)
fairfeed_tests(text fairfeed_text)
fairfeed_tests(workload fairfeed_workload ZLIB::ZLIB)
fairfeed_tests(store fairfeed_store fairfeed_text)
fairfeed_tests(feeder fairfeed_store)
fairfeed_tests(slots fairfeed_slots Threads::Threads)
fairfeed_tests(worker fairfeed_store fairfeed_slots fairfeed::worker)

fairfeed_tests(cli fairfeed_cli fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(cli_test fairfeed examples)

fairfeed_tests(queue fairfeed_api fairfeed_client SQLite::SQLite3 fmt::fmt absl::time)
add_dependencies(queue_test fairfeed example-queue)

fairfeed_tests(lab fairfeed_client fmt::fmt)
add_dependencies(lab_test fairfeed)

fairfeed_tests(tasks fairfeed_client fmt::fmt)
add_dependencies(tasks_test fairfeed)

fairfeed_tests(postgres fairfeed_client fairfeed_api fmt::fmt)
add_dependencies(postgres_test fairfeed)

fairfeed_tests(compat fairfeed_client fmt::fmt)
add_dependencies(compat_test fairfeed)
file(GLOB pinned_programs CONFIGURE_DEPENDS compat/*/program.cpp)
foreach(program ${pinned_programs})
  string(REGEX REPLACE ".*/(.*)/program.cpp" "compat-\\1" name ${program})
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE fairfeed::client fairfeed::worker)
  add_dependencies(compat_test ${name})
endforeach()

add_subdirectory(fuzz)

if(FAIRFEED_BOINC)
  fairfeed_tests(boinc test_site nlohmann_json::nlohmann_json)
  find_program(boinc_compiler g++ REQUIRED) # as BOINC's programs are built
  target_compile_definitions(boinc_test PRIVATE FAIRFEED_COMPILER="${boinc_compiler}")
endif()

# fairfeed_pytest(NAME label file [pytest flag...])
function(fairfeed_pytest name label file)
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B -m pytest ${PROJECT_SOURCE_DIR}/${file} ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} COST 30 # these are long, so they start first
    ENVIRONMENT "FAIRFEED_BUILD=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_BINARY_DIR}/python;${python_sanitized}")
endfunction()

# Python itself has no sanitizer, and leaks as it ends.
if(FAIRFEED_SANITIZE MATCHES address)
  execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
                  OUTPUT_VARIABLE asan OUTPUT_STRIP_TRAILING_WHITESPACE)
  set(python_sanitized "LD_PRELOAD=${asan}:libstdc++.so.6;ASAN_OPTIONS=detect_leaks=0")
endif()
foreach(part scheduler sharing overload simulate)
  fairfeed_pytest(Python.${part} python python/tests/test_${part}.py)
endforeach()

foreach(part http sharing)
  fairfeed_pytest(Proxy.${part} proxy tests/proxy/test_${part}.py)
  set_tests_properties(Proxy.${part} PROPERTIES ENVIRONMENT FAIRFEED_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# `./dev clusters` runs the rest of this folder.
foreach(part commands clients pilots)
  fairfeed_pytest(Clusters.${part} clusters tests/clusters/test_${part}.py -m "not slow")
  set_tests_properties(Clusters.${part} PROPERTIES ENVIRONMENT FAIRFEED_BUILD=${PROJECT_BINARY_DIR})
endforeach()

# The sanitizers would see nothing in these that the others do not show them.
if(FAIRFEED_SANITIZE)
  return()
endif()
foreach(part queue worker_command tasks offline applications docs)
  fairfeed_pytest(Python.${part} python python/tests/test_${part}.py)
endforeach()
fairfeed_pytest(Python.releases compat tests/compat --import-mode=importlib)
fairfeed_pytest(Install.Setup install tests/install/test_setup.py)
fairfeed_pytest(Install.Packages install tests/install/test_packages.py)
fairfeed_pytest(Install.Libraries install tests/install/test_libraries.py)
fairfeed_pytest(Install.Python install tests/install/test_python.py)
foreach(page report dashboard truthful)
  add_test(NAME Browser.${page} COMMAND node --test ${PROJECT_SOURCE_DIR}/web/test/${page}.test.js)
  set_tests_properties(Browser.${page} PROPERTIES LABELS web COST 30 ENVIRONMENT FAIRFEED=$<TARGET_FILE:fairfeed>)
endforeach()
