# Compiles the Python module where the bundle is unpacked, for the Python that is there.
cmake_minimum_required(VERSION 3.25)
project(FoothillBundle LANGUAGES CXX)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 20)
cmake_path(GET PROJECT_SOURCE_DIR PARENT_PATH bundle)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED PATHS ${bundle}/python/nanobind/cmake NO_DEFAULT_PATH)

file(GLOB sources *.cc)
file(GLOB fmt ${bundle}/lib64/libfmt.so.*)
nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${sources})
target_include_directories(_native PRIVATE include include/aclnn)
target_link_libraries(_native PRIVATE ${bundle}/lib64/libfoothill.so ${fmt} ${CMAKE_DL_LIBS})
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${bundle}/python/foothill)
