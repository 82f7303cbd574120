find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "Python's headers are missing. On Debian: sudo apt-get install python3-dev")
endif()
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_compile_options(nanobind-static PRIVATE -w)  # not our code
target_link_libraries(_native PRIVATE Foothill::foothill foothill_internal_headers ${CMAKE_DL_LIBS})
set_target_properties(_native PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/foothill
  INSTALL_RPATH $ORIGIN/lib64)

# What the wheel adds to the install tree. `foothill env` makes the links that a wheel cannot hold.
if(NOT SKBUILD)
  set(only_on_request EXCLUDE_FROM_ALL)
endif()
list(JOIN tree_links "\n" link_lines)
file(GENERATE OUTPUT tree_links CONTENT "${link_lines}\n")
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tree_links DESTINATION share COMPONENT python ${only_on_request})
install(TARGETS _native LIBRARY DESTINATION . COMPONENT python ${only_on_request})

# With these links, PYTHONPATH=<build>/python is the package, and edits show at once.
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} foothill/*.py foothill/*.pyi)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/foothill)
foreach(name IN LISTS package_files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${name} ${CMAKE_CURRENT_BINARY_DIR}/${name} SYMBOLIC)
endforeach()
