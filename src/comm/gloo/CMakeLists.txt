# The module that carries tensors between processes. Without it, ranks can still be threads.
find_package(Gloo CONFIG QUIET)
if(NOT Gloo_FOUND)
  message(WARNING "Gloo (libgloo-dev) was not found, so the ranks of a communicator must share one process")
  return()
endif()

add_library(foothill_gloo MODULE links.cc)
target_link_libraries(foothill_gloo PRIVATE foothill_internal_headers gloo Threads::Threads)
install(TARGETS foothill_gloo LIBRARY DESTINATION lib64)
add_dependencies(foothill foothill_gloo)
