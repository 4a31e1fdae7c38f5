# What `cmake --install` puts in place, and the packages that CPack makes of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(packaging ${PROJECT_SOURCE_DIR}/packaging)
set(staged ${PROJECT_BINARY_DIR}/staged)

# fairfeed_install_api(NAME package description PARTS part... [LINKS target...] [REQUIRES package...])
#
# One archive of those parts, which is fairfeed::NAME to find_package and `package` to pkg-config.
function(fairfeed_install_api name package description)
  cmake_parse_arguments(API "" "" "PARTS;LINKS;REQUIRES" ${ARGN})
  list(TRANSFORM API_PARTS REPLACE "(.+)" "$<TARGET_OBJECTS:fairfeed_\\1>" OUTPUT_VARIABLE objects)
  add_library(installed_${name} STATIC ${objects})
  set_target_properties(installed_${name} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${package} LINKER_LANGUAGE CXX
                                                     ARCHIVE_OUTPUT_DIRECTORY ${staged})
  target_compile_features(installed_${name} INTERFACE cxx_std_20)
  target_link_libraries(installed_${name} INTERFACE ${API_LINKS})
  install(TARGETS installed_${name} EXPORT fairfeed INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

  file(RELATIVE_PATH to_prefix ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_PREFIX})
  list(JOIN API_REQUIRES " " requires)
  configure_file(${packaging}/fairfeed.pc.in ${staged}/${package}.pc @ONLY)
  install(FILES ${staged}/${package}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# With the man pages and completions that it makes of itself.
function(fairfeed_install_program program)
  set(help ${staged}/${program})
  install(TARGETS ${program})
  if(CMAKE_CROSSCOMPILING)
    return()
  endif()
  add_custom_command(OUTPUT ${help}/made DEPENDS ${program} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${help}
    COMMAND ${program} manual ${help}/man1
    COMMAND ${program} completions bash > ${help}/${program}
    COMMAND ${program} completions zsh > ${help}/_${program}
    COMMAND ${program} completions fish > ${help}/${program}.fish
    COMMAND ${CMAKE_COMMAND} -E touch ${help}/made)
  add_custom_target(help_of_${program} ALL DEPENDS ${help}/made)
  install(DIRECTORY ${help}/man1 TYPE MAN)
  install(FILES ${help}/${program} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${help}/_${program} DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES ${help}/${program}.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endfunction()

install(DIRECTORY include/fairfeed TYPE INCLUDE)
fairfeed_install_api(scheduler fairfeed "Fair scheduling of a program's own tasks"
  PARTS core library sim
  LINKS Threads::Threads)
if(FAIRFEED_PROGRAM)
  fairfeed_install_api(worker fairfeed-worker "A worker on a fairfeed queue's slots"
    PARTS slots os
    LINKS installed_scheduler
    REQUIRES fairfeed)
  fairfeed_install_api(client fairfeed-client "A client and a worker for a shared fairfeed queue"
    PARTS client store feeder job text os
    LINKS installed_scheduler fmt sodium sqlite3 utf8proc
    REQUIRES fairfeed fmt libsodium sqlite3 libutf8proc)
  fairfeed_install_program(fairfeed)
  install(FILES ${packaging}/fairfeed.service ${packaging}/fairfeed-work.service DESTINATION lib/systemd/system)
  install(FILES README.md TYPE DOC)
  install(DIRECTORY docs examples TYPE DOC USE_SOURCE_PERMISSIONS PATTERN CMakeLists.txt EXCLUDE)
endif()
if(FAIRFEED_BOINC)
  fairfeed_install_program(fairfeed-boinc)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fairfeed)
install(EXPORT fairfeed NAMESPACE fairfeed:: FILE fairfeedTargets.cmake DESTINATION ${config_folder})
write_basic_package_version_file(${staged}/fairfeedConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${packaging}/fairfeedConfig.cmake ${staged}/fairfeedConfigVersion.cmake DESTINATION ${config_folder})

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The fairfeed developers")
set(CPACK_PACKAGE_DESCRIPTION "It feeds jobs to workers so that each user gets their share.")
set(CPACK_PACKAGE_FILE_NAME fairfeed-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded only when they are needed, so dpkg cannot find them in the program.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4t64 | libcurl4, libmicrohttpd12t64 | libmicrohttpd12, libpam0g, libpq5, tzdata")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS
    "libfmt-dev,  libsodium-dev, libsqlite3-dev, libutf8proc-dev")
include(CPack)
