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

# The modules become one, each after those that it imports.
function(read_script result)
  list(TRANSFORM ARGN PREPEND ${web}/ OUTPUT_VARIABLE files)
  read_joined(script ${files})
  string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
  string(REPLACE "\nexport " "\n" script "${script}")
  set(${result} "${script}" PARENT_SCOPE)
endfunction()

read_joined(report_html ${web}/report.html)
read_joined(dashboard_html ${web}/dashboard/index.html)
read_joined(icon ${web}/dashboard/icon.svg)
read_joined(styles ${FAIRFEED_UPLOT}/dist/uPlot.min.css ${web}/page.css)
read_joined(dashboard_styles ${web}/dashboard/dashboard.css)
read_joined(uplot_licence ${FAIRFEED_UPLOT}/LICENSE)
read_joined(uplot ${FAIRFEED_UPLOT}/dist/uPlot.iife.min.js)
string(REGEX REPLACE "^/\\*![^\n]*" "/*! uPlot\n${uplot_licence}*/" uplot "${uplot}")

set(shared format.js dom.js clock.js charts.js series.js figures.js replay.js measures.js tables.js verdict.js)
read_script(report_script ${shared} timeline.js report_charts.js report.js)
set(dashboard api.js address.js names.js widgets.js messages.js refreshing.js activity.js terminal.js log.js job.js jobs.js shares.js
              users.js answers.js machines.js schedules.js tree.js what_if.js usage.js main.js)
list(TRANSFORM dashboard PREPEND dashboard/)
read_script(dashboard_script ${shared} ${dashboard})

file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/web_assets.h @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace fairfeed::web {
inline constexpr std::string_view report_html = R"asset(@report_html@)asset";
inline constexpr std::string_view styles = R"asset(@styles@)asset";
inline constexpr std::string_view uplot = R"asset(@uplot@)asset";
inline constexpr std::string_view report_script = R"asset(@report_script@)asset";
inline constexpr std::string_view dashboard_html = R"asset(@dashboard_html@)asset";
inline constexpr std::string_view dashboard_styles = R"asset(@styles@@dashboard_styles@)asset";
inline constexpr std::string_view dashboard_script = R"asset(@dashboard_script@)asset";
inline constexpr std::string_view icon = R"asset(@icon@)asset";
}
]])
add_library(fairfeed_web INTERFACE)
target_include_directories(fairfeed_web SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
