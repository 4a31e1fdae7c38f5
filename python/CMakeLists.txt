# The package as the tests and benchmarks import it, in build/python. setup.py builds the one that is installed.
find_path(PYBIND11_HEADERS pybind11/pybind11.h REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/fairfeed)
file(MAKE_DIRECTORY ${package})
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/fairfeed fairfeed/*.py*)
foreach(module ${modules} django)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/fairfeed/${module} ${package}/${module} SYMBOLIC)
endforeach()

Python3_add_library(python_core MODULE native/module.cpp native/policies.cpp native/scheduler.cpp native/simulator.cpp)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package}
                                             CXX_VISIBILITY_PRESET hidden UNITY_BUILD ON)
target_include_directories(python_core SYSTEM PRIVATE ${PYBIND11_HEADERS})
target_compile_definitions(python_core PRIVATE FAIRFEED_VERSION="${PROJECT_VERSION}")
target_link_libraries(python_core PRIVATE fairfeed::scheduler)
if(FAIRFEED_SANITIZE) # a daemon thread is ended by an exception with no object, which pybind11 catches by reference
  target_compile_options(python_core PRIVATE -fno-sanitize=null)
endif()
