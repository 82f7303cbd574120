# With FOOTHILL_LIBFUZZER these are libFuzzer programs. Otherwise each takes a count of seeded random inputs.
add_library(foothill_fuzz_driver INTERFACE)
target_include_directories(foothill_fuzz_driver INTERFACE ${PROJECT_SOURCE_DIR}/tests ${PROJECT_SOURCE_DIR}/include/aclnn)
target_compile_options(foothill_fuzz_driver INTERFACE -O1)
if(FOOTHILL_LIBFUZZER)
  # The kernels give no feedback: their loops would drown out the checks.
  target_compile_options(foothill_objects PRIVATE -fsanitize=fuzzer-no-link)
  target_compile_options(foothill_fuzz_driver INTERFACE -fsanitize=fuzzer-no-link)
  target_link_options(foothill_fuzz_driver INTERFACE -fsanitize=fuzzer)
  target_link_libraries(foothill_fuzz_driver INTERFACE hwy::hwy)  # under Clang's sanitizers, Highway asserts
else()
  target_sources(foothill_fuzz_driver INTERFACE seeded_main.cc)
  set_source_files_properties(seeded_main.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

file(GLOB fuzzed_calls CONFIGURE_DEPENDS *_calls.cc)
add_executable(fuzz_descriptors ${fuzzed_calls} arena.cc descriptors.cc)
target_sources(fuzz_descriptors PRIVATE ../support/copy_recipes.cc ../support/index_recipes.cc)
add_executable(fuzz_rendezvous rendezvous.cc)
foreach(target fuzz_descriptors fuzz_rendezvous)
  target_sources(${target} PRIVATE ${FOOTHILL_OBJECTS})
  target_link_libraries(${target} PRIVATE foothill_fuzz_driver foothill_internal_headers foothill_dependencies)
endforeach()

if(NOT FOOTHILL_LIBFUZZER)
  add_test(NAME fuzz_descriptors COMMAND fuzz_descriptors 2000)
  set_tests_properties(fuzz_descriptors PROPERTIES FAIL_REGULAR_EXPRESSION " 0 launched")
  add_test(NAME fuzz_rendezvous COMMAND fuzz_rendezvous 500)
endif()
