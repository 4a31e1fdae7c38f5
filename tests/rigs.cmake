# What the tests share with the benchmarks. It needs no test library.
set(tests ${CMAKE_CURRENT_LIST_DIR})
add_library(test_basics STATIC ${tests}/support/fleet.cpp ${tests}/support/network.cpp
                               ${tests}/support/postgres.cpp ${tests}/support/process.cpp ${tests}/support/scratch.cpp)
set_target_properties(test_basics PROPERTIES UNITY_BUILD ON)
target_include_directories(test_basics PUBLIC ${tests})
target_link_libraries(test_basics PUBLIC fairfeed_os)
target_compile_features(test_basics PUBLIC cxx_std_20)
target_compile_definitions(test_basics PUBLIC FAIRFEED_BUILD="${PROJECT_BINARY_DIR}" FAIRFEED_SOURCE="${PROJECT_SOURCE_DIR}")

if(FAIRFEED_BOINC)
  add_library(test_site STATIC ${tests}/site/hosts.cpp ${tests}/site/server.cpp ${tests}/site/site.cpp
                               ${tests}/site/scheduler.cpp ${tests}/site/volunteers.cpp)
  target_link_libraries(test_site PUBLIC test_basics fairfeed_boinc)
  set_target_properties(test_site PROPERTIES UNITY_BUILD ON)
  add_dependencies(test_site fairfeed-boinc)
endif()
