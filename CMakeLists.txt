cmake_minimum_required(VERSION 3.22)
project(fairfeed VERSION 0.1.0 DESCRIPTION "A fair job scheduler" LANGUAGES CXX)

option(FAIRFEED_TESTS "Build the tests" OFF)
option(FAIRFEED_BENCH "Build the benchmarks" OFF)
option(FAIRFEED_WERROR "Treat warnings as errors" OFF)
set(FAIRFEED_SANITIZE "" CACHE STRING "Sanitizers to build with, as -fsanitize takes them")

include(cmake/toolchain.cmake)
include(cmake/parts.cmake)

find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(SQLite3 3.35 REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_subdirectory(src)

if(FAIRFEED_TESTS)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
if(FAIRFEED_BENCH)
  add_subdirectory(bench)
endif()
