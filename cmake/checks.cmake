# This makes the sanitizers' builds and clang-tidy quicker. It changes nothing in a build for users.
get_property(parts GLOBAL PROPERTY fairfeed_parts)

# A precompiled header suits only the parts that have the same level of optimization.
if(FAIRFEED_SANITIZE)
  target_precompile_headers(fairfeed_os PRIVATE ${common_headers})
  foreach(part ${parts})
    get_target_property(options ${part} COMPILE_OPTIONS)
    if(NOT "-O1" IN_LIST options AND NOT part STREQUAL fairfeed_os)
      target_precompile_headers(${part} REUSE_FROM fairfeed_os)
    endif()
  endforeach()
endif()

# Parts include each other's headers, so clang-tidy takes a third less time if it reads many as one file.
# These targets are never built.
function(fairfeed_lint_together name)
  add_library(${name} OBJECT EXCLUDE_FROM_ALL)
  foreach(part ${ARGN})
    get_target_property(sources ${part} SOURCES)
    get_target_property(libraries ${part} LINK_LIBRARIES)
    target_sources(${name} PRIVATE ${sources})
    target_link_libraries(${name} PRIVATE ${part} ${libraries})
    set_target_properties(${part} PROPERTIES UNITY_BUILD OFF) # which ./dev then passes over
  endforeach()
  target_include_directories(${name} SYSTEM PRIVATE ${curl_INCLUDE_DIRS} ${microhttpd_INCLUDE_DIRS} ${pq_INCLUDE_DIRS})
  target_compile_definitions(${name} PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
endfunction()

if(FAIRFEED_LINT_TOGETHER)
  # With these in view, it would report errors that their callers rule out. ./dev gives `job` flags of its own.
  list(REMOVE_ITEM parts fairfeed_core fairfeed_job fairfeed_os fairfeed_text)
  list(FIND parts fairfeed_api middle)
  list(SUBLIST parts 0 ${middle} lower)
  list(SUBLIST parts ${middle} -1 upper)
  fairfeed_lint_together(lower_parts ${lower})
  fairfeed_lint_together(upper_parts ${upper})
endif()
