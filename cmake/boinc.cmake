# The target fairfeed_boinc_data, whose header boinc_data.h holds the files of boinc/, so that the program is one file.
foreach(kind layouts policies)
  file(GLOB files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/boinc/${kind}/*.toml)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${files})
  foreach(file ${files})
    get_filename_component(name ${file} NAME_WLE)
    file(READ ${file} text)
    string(APPEND ${kind} "  File{\"${name}\", R\"asset(${text})asset\"},\n")
  endforeach()
endforeach()

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/boinc_data.h @ONLY CONTENT [[
#pragma once
#include <array>
#include <string_view>
namespace fairfeed::boinc::shipped {
struct File { std::string_view name; std::string_view text; };
inline constexpr std::array layouts{
@layouts@};
inline constexpr std::array policies{
@policies@};
}
]])
add_library(fairfeed_boinc_data INTERFACE)
target_include_directories(fairfeed_boinc_data SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
