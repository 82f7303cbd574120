# Each .cc file is a program. They use only the public headers.
file(GLOB programs CONFIGURE_DEPENDS *.cc)
foreach(source IN LISTS programs)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE Foothill::foothill Threads::Threads)
endforeach()
