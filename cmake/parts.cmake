# Reading these takes most of the time to compile a small target without optimization.
set(common_headers <algorithm> <chrono> <cmath> <deque> <filesystem> <fstream> <functional> <future> <map> <memory>
                   <random> <set> <span> <thread> <unordered_map> <unordered_set> <variant> <nlohmann/json.hpp>)

# fairfeed_part(NAME SOURCES file... [USES target...] [PRIVATE target...])
#
# Makes the folder src/NAME the library fairfeed_NAME. Its headers are included as "NAME/file.h" through a
# directory that holds that folder alone, so an include of a part that is not in USES does not compile.
# A part is compiled as one file, since reading the headers takes longer than compiling most sources.
function(fairfeed_part name)
  cmake_parse_arguments(PART "" "" "SOURCES;USES;PRIVATE" ${ARGN})
  set(view ${PROJECT_BINARY_DIR}/parts/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)

  list(TRANSFORM PART_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/${name}/)
  add_library(fairfeed_${name} STATIC ${PART_SOURCES})
  target_include_directories(fairfeed_${name} PUBLIC ${view})
  set_target_properties(fairfeed_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON) # may go in a shared library
  set_target_properties(fairfeed_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(fairfeed_${name} PRIVATE -fno-semantic-interposition)
  target_compile_features(fairfeed_${name} PUBLIC cxx_std_20)
  target_link_libraries(fairfeed_${name} PUBLIC ${PART_USES} PRIVATE ${PART_PRIVATE})
  set_property(GLOBAL APPEND PROPERTY fairfeed_parts fairfeed_${name})
endfunction()

# fairfeed_optimize(LEVEL target...)
#
# Overrides the level of optimization of a release build, which is otherwise 2.
function(fairfeed_optimize level)
  foreach(target ${ARGN})
    target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O${level}>)
  endforeach()
endfunction()

# fairfeed_optimize_sanitized(target...)
#
# A build with sanitizers is not optimized, so that it builds sooner. This optimizes the targets in which the tests
# would then spend more time than that saves.
function(fairfeed_optimize_sanitized)
  if(FAIRFEED_SANITIZE MATCHES address) # the few tests under TSan take seconds
    foreach(target ${ARGN})
      target_compile_options(${target} PRIVATE -O1)
    endforeach()
  endif()
endfunction()

# fairfeed_api(NAME PART target...)
#
# Makes fairfeed::NAME, which links PART, and shows a program the public headers and no others.
function(fairfeed_api name part)
  add_library(fairfeed_${name}_api INTERFACE)
  target_link_libraries(fairfeed_${name}_api INTERFACE fairfeed_public $<LINK_ONLY:${part}> ${ARGN})
  target_compile_features(fairfeed_${name}_api INTERFACE cxx_std_20)
  add_library(fairfeed::${name} ALIAS fairfeed_${name}_api)
endfunction()
