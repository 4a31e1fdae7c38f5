# The target fairfeed_openapi, whose header openapi.h holds the description of the API, for the server to give out.
set(openapi_file ${PROJECT_SOURCE_DIR}/docs/openapi.json)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${openapi_file})
file(READ ${openapi_file} openapi)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/openapi.h @ONLY CONTENT [[
#pragma once
#include <string_view>
namespace fairfeed::api {
inline constexpr std::string_view openapi = R"asset(@openapi@)asset";
}
]])
add_library(fairfeed_openapi INTERFACE)
target_include_directories(fairfeed_openapi SYSTEM INTERFACE ${PROJECT_BINARY_DIR}/generated)
