# The sanitizers replace operator new themselves, and need more address space than any limit leaves.
if(NOT FOOTHILL_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_executable(foothill_memory_tests out_of_memory_test.cc)
  target_link_libraries(foothill_memory_tests PRIVATE Foothill::foothill GTest::gtest)
  target_compile_options(foothill_memory_tests PRIVATE -O1)
  add_test(NAME out_of_memory COMMAND foothill_memory_tests)
endif()
