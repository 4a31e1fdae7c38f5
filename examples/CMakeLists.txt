add_custom_target(examples)

function(fairfeed_example name library)
  add_executable(example-${name} ${name}.cpp)
  target_link_libraries(example-${name} PRIVATE ${library})
  set_target_properties(example-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  fairfeed_optimize(0 example-${name}) # builds sooner
  add_dependencies(examples example-${name})
endfunction()

fairfeed_example(cluster fairfeed::scheduler)
fairfeed_example(connections fairfeed::scheduler)
fairfeed_example(lanes fairfeed::scheduler)
fairfeed_example(plugins fairfeed::scheduler)
fairfeed_example(queue fairfeed::client)
fairfeed_example(server fairfeed::scheduler)
fairfeed_example(simulate fairfeed::scheduler)
fairfeed_example(tenants fairfeed::scheduler)
fairfeed_example(worker fairfeed::worker)
