add_executable(example-worker worker.cpp)
target_link_libraries(example-worker PRIVATE fairfeed::worker)
set_target_properties(example-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
