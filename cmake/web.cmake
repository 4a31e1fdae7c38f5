# The target fairfeed_web, whose header web_assets.h holds the files of web/, and uPlot, as strings.
set(web ${PROJECT_SOURCE_DIR}/web)
set(FAIRFEED_UPLOT ${web}/node_modules/uplot CACHE PATH "The folder of uPlot's npm package")
if(NOT EXISTS ${FAIRFEED_UPLOT}/dist/uPlot.iife.min.js)
  message(FATAL_ERROR "uPlot is missing. Run ./dev build, or: npm ci --omit=dev --prefix web")
endif()

function(read_joined result)
  set(all "")
  foreach(file ${ARGN})
    file(READ ${file} text)
    string(APPEND all "${text}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  set(${result} "${all}" PARENT_SCOPE)
endfunction()

read_joined(report_html ${web}/report.html)
read_joined(styles ${FAIRFEED_UPLOT}/dist/uPlot.min.css ${web}/page.css)
read_joined(uplot_licence ${FAIRFEED_UPLOT}/LICENSE)
read_joined(uplot ${FAIRFEED_UPLOT}/dist/uPlot.iife.min.js)
string(REGEX REPLACE "^/\\*![^\n]*" "/*! uPlot\n${uplot_licence}*/" uplot "${uplot}")

# The modules become one, each after those that it imports.
read_joined(report_script ${web}/format.js ${web}/dom.js ${web}/charts.js ${web}/timeline.js ${web}/tables.js ${web}/report.js)
string(REGEX REPLACE "\nimport [^;]*;" "" report_script "${report_script}")
string(REPLACE "\nexport " "\n" report_script "${report_script}")

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/web_assets.h @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace fairfeed::web {
inline constexpr std::string_view report_html = R"asset(@report_html@)asset";
inline constexpr std::string_view styles = R"asset(@styles@)asset";
inline constexpr std::string_view uplot = R"asset(@uplot@)asset";
inline constexpr std::string_view report_script = R"asset(@report_script@)asset";
}
]])
add_library(fairfeed_web INTERFACE)
target_include_directories(fairfeed_web SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
