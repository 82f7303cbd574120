cmake_minimum_required(VERSION 3.14)
project(CannProject CXX)
set(CMAKE_CXX_STANDARD 11)

# As an Ascend project does it: the root from the environment, and libraries by their full paths.
set(root $ENV{ASCEND_CUSTOM_PATH})
add_executable(cann_style main.cc)
target_include_directories(cann_style PRIVATE ${root}/include ${root}/include/aclnn)
foreach(name ascendcl nnopbase opapi_math)
  target_link_libraries(cann_style PRIVATE ${root}/lib64/lib${name}.so)
endforeach()

find_package(Foothill 0.1 REQUIRED)
add_executable(with_package main.cc)
target_link_libraries(with_package PRIVATE Foothill::foothill)
