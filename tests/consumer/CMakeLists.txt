cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

foreach(package CLI11 fmt nlohmann_json SQLite3 tomlplusplus ZLIB PkgConfig)
  set(CMAKE_DISABLE_FIND_PACKAGE_${package} ON)
endforeach()

add_subdirectory(../.. fairfeed)
add_executable(consumer ../../examples/connections.cpp)
target_link_libraries(consumer PRIVATE fairfeed::scheduler)
