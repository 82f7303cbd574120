# The module that carries tensors between processes. Without it, ranks can still be threads.
find_package(Gloo CONFIG QUIET)
if(NOT Gloo_FOUND)
  message(WARNING "Gloo (libgloo-dev) was not found, so the ranks of a communicator must share one process")
  return()
endif()

# Gloo has no releases, and its interfaces change under one version number. Only a success is remembered.
if(NOT FOOTHILL_USABLE_GLOO STREQUAL Gloo_DIR)
  set(trial ${CMAKE_CURRENT_BINARY_DIR}/gloo_trial)
  file(WRITE ${trial}.cc "#include \"comm/gloo/links.cc\"\nint main() {}\n")
  try_compile(usable SOURCES ${trial}.cc NO_CACHE OUTPUT_VARIABLE log
    CMAKE_FLAGS -DINCLUDE_DIRECTORIES=${PROJECT_SOURCE_DIR}/src LINK_LIBRARIES gloo Threads::Threads CXX_STANDARD 20)
  if(NOT usable)
    file(WRITE ${trial}.log "${log}")
    message(WARNING "The Gloo in ${Gloo_DIR} does not fit Foothill's module, as ${trial}.log shows, "
                    "so the ranks of a communicator must share one process")
    return()
  endif()
  set(FOOTHILL_USABLE_GLOO ${Gloo_DIR} CACHE INTERNAL "")
endif()

add_library(foothill_gloo MODULE links.cc)
target_link_libraries(foothill_gloo PRIVATE foothill_internal_headers gloo Threads::Threads)
install(TARGETS foothill_gloo LIBRARY DESTINATION lib64)
add_dependencies(foothill foothill_gloo)
