# Loading shared libraries would be a third of the time of a command such as `fairfeed submit`. So a release build
# puts them into the program, if the system has their archives. It then needs only the C library to start.
set(static_archives)
foreach(library jemalloc_pic sodium sqlite3 utf8proc z)
  find_library(${library}_archive lib${library}.a)
  list(APPEND static_archives ${${library}_archive})
endforeach()
if(static_archives MATCHES NOTFOUND OR FAIRFEED_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL Debug)
  set(FAIRFEED_STATIC OFF)
endif()

# Debian has no archive of fmt or of toml++, so those two are compiled from their headers.
set(fmt $<IF:$<BOOL:${FAIRFEED_STATIC}>,fmt::fmt-header-only,fmt::fmt>)

# Abseil gives the time zones. It is many small archives, of which the linker takes what it needs.
find_library(absl_archive libabsl_time.a)
set(time_zones absl::time)
if(FAIRFEED_STATIC AND absl_archive)
  get_filename_component(absl_folder ${absl_archive} DIRECTORY)
  file(GLOB absl_archives ${absl_folder}/libabsl_*.a)
  set(time_zones -Wl,--start-group ${absl_archives} -Wl,--end-group)
endif()

# The archives come first and define every symbol, so the linker finds no need for the shared libraries.
function(fairfeed_link_statically program)
  if(NOT FAIRFEED_STATIC)
    return()
  endif()
  target_link_options(${program} PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed
                      LINKER:--whole-archive ${static_archives} LINKER:--no-whole-archive)
  set(toml ${CMAKE_CURRENT_BINARY_DIR}/toml_implementation.cpp)
  file(CONFIGURE OUTPUT ${toml} CONTENT "#define TOML_IMPLEMENTATION\n#include <toml++/toml.h>\n")
  set_source_files_properties(${toml} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_sources(${program} PRIVATE ${toml})
  target_link_libraries(${program} PRIVATE tomlplusplus::tomlplusplus)
endfunction()
