# fairfeed_part(NAME SOURCES file... [USES target...] [PRIVATE target...])
#
# Makes the folder src/NAME the library fairfeed_NAME. Its headers are included as "NAME/file.h" through a
# directory that holds that folder alone, so an include of a part that is not in USES does not compile.
function(fairfeed_part name)
  cmake_parse_arguments(PART "" "" "SOURCES;USES;PRIVATE" ${ARGN})
  set(view ${PROJECT_BINARY_DIR}/parts/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)

  list(TRANSFORM PART_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/${name}/)
  add_library(fairfeed_${name} STATIC ${PART_SOURCES})
  target_include_directories(fairfeed_${name} PUBLIC ${view})
  set_target_properties(fairfeed_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON) # may go in a shared library
  target_compile_options(fairfeed_${name} PRIVATE -fno-semantic-interposition)
  target_compile_features(fairfeed_${name} PUBLIC cxx_std_20)
  target_link_libraries(fairfeed_${name} PUBLIC ${PART_USES} PRIVATE ${PART_PRIVATE})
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
