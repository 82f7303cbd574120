# The CUDA module's own sources, compiled for an emulated GPU. CI runs this under the sanitizers; elsewhere it is built
# only by name, as foothill_emulated_gpu_tests.
find_package(GTest REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED COMPONENTS context)

set(backend ${PROJECT_SOURCE_DIR}/src/backend/cuda)
get_directory_property(sources DIRECTORY ${backend} DEFINITION FOOTHILL_CUDA_HOST_SOURCES)
get_directory_property(kernels DIRECTORY ${backend} DEFINITION FOOTHILL_CUDA_KERNELS)
list(TRANSFORM sources PREPEND ${backend}/)
foreach(kernel IN LISTS kernels)  # as C++, by a name that every tool takes for C++
  file(CONFIGURE OUTPUT ${kernel}.cc CONTENT "#include \"backend/cuda/${kernel}\"\n")
  list(APPEND sources ${CMAKE_CURRENT_BINARY_DIR}/${kernel}.cc)
endforeach()

add_library(emulator_headers INTERFACE)
target_include_directories(emulator_headers INTERFACE emulator/include ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(emulator_headers INTERFACE foothill_internal_headers)

add_library(emulator_core OBJECT emulator/block.cc emulator/matrices.cc emulator/waits.cc emulator/wgmma.cc)
target_link_libraries(emulator_core PRIVATE emulator_headers Boost::context)
target_compile_options(emulator_core PRIVATE -O3 -fno-sanitize=all)

# libfoothill.so looks for the module beside itself, so a link to it in this folder finds the emulated one.
set(emulated ${CMAKE_CURRENT_BINARY_DIR}/emulated)
file(MAKE_DIRECTORY ${emulated})
foreach(library libfoothill.so libfoothill_gloo.so)
  file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${library} ${emulated}/${library} SYMBOLIC)
endforeach()
add_library(foothill_emulated_gpu SHARED ${sources}
  emulator/blas.cc emulator/copy_engine.cc emulator/graphs.cc emulator/memory.cc emulator/other_processes.cc
  emulator/streams.cc emulator/virtual_memory.cc)
target_link_libraries(foothill_emulated_gpu PRIVATE emulator_headers emulator_core Boost::context foothill)
target_compile_options(foothill_emulated_gpu PRIVATE -O1 -fno-strict-aliasing -Wno-psabi ${FOOTHILL_FEWER_POINTER_CHECKS})
set_target_properties(foothill_emulated_gpu PROPERTIES OUTPUT_NAME foothill_cuda LIBRARY_OUTPUT_DIRECTORY ${emulated})

add_library(foothill_nccl_model SHARED emulator/nccl_model.cc)
target_link_libraries(foothill_nccl_model PRIVATE emulator_headers foothill_emulated_gpu)
target_compile_options(foothill_nccl_model PRIVATE -O0)
set_target_properties(foothill_nccl_model PROPERTIES OUTPUT_NAME nccl SOVERSION 2 LIBRARY_OUTPUT_DIRECTORY ${emulated})

# graph_test.cc comes first, so that the record of failures is allocated during a capture.
add_executable(foothill_emulated_gpu_tests graph_test.cc failures_test.cc queue_test.cc)
target_link_libraries(foothill_emulated_gpu_tests PRIVATE emulator_headers foothill_emulated_gpu foothill GTest::gmock_main)
target_compile_options(foothill_emulated_gpu_tests PRIVATE -O0)

# CuTe's headers come from PyPI's nvidia-cutlass, and need the toolkit's.
find_package(CUDAToolkit QUIET)
if(Python_EXECUTABLE)
  execute_process(OUTPUT_VARIABLE cutlass ERROR_QUIET COMMAND ${Python_EXECUTABLE} -c
    "import importlib.util; print(*importlib.util.find_spec('cutlass_library').submodule_search_locations, end='')")
endif()
if(cutlass AND CUDAToolkit_FOUND)
  add_executable(foothill_layouts_test layouts_test.cc)
  target_include_directories(foothill_layouts_test PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_include_directories(foothill_layouts_test SYSTEM PRIVATE
    ${cutlass}/source/include ${CUDAToolkit_INCLUDE_DIRS} ${CUDAToolkit_INCLUDE_DIRS}/cccl)
  target_link_libraries(foothill_layouts_test PRIVATE foothill_internal_headers GTest::gmock_main)
  target_compile_options(foothill_layouts_test PRIVATE -O0)
  add_test(NAME hopper_layouts COMMAND foothill_layouts_test)
elseif(Python_EXECUTABLE)
  message(NOTICE "The test of Hopper's layouts is left out: it needs nvidia-cutlass and the CUDA toolkit")
endif()

function(foothill_test_refusal name library_directory message)  # and any further settings
  add_test(NAME cuda_without_${name} COMMAND video_attention 1)
  set_tests_properties(cuda_without_${name} PROPERTIES PASS_REGULAR_EXPRESSION "${message}" ENVIRONMENT
    "FOOTHILL_BACKEND=cuda;LD_LIBRARY_PATH=${library_directory};CUDA_VISIBLE_DEVICES=-1;FOOTHILL_EMULATED_FAULT=${name};${ARGN}")
endfunction()

set(no_module ${CMAKE_CURRENT_BINARY_DIR}/no_module)
file(MAKE_DIRECTORY ${no_module})
file(CREATE_LINK ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libfoothill.so ${no_module}/libfoothill.so SYMBOLIC)
foothill_test_refusal(module ${no_module} "the CUDA module .* is missing")
if(TARGET foothill_cuda)
  foothill_test_refusal(a_real_gpu ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} "no GPU found|driver supports CUDA")
endif()

if(NOT FOOTHILL_SANITIZE MATCHES address)
  set_property(TARGET emulator_core foothill_emulated_gpu foothill_emulated_gpu_tests foothill_nccl_model
    PROPERTY EXCLUDE_FROM_ALL ON)
  return()
endif()

foothill_test_refusal(driver ${emulated} "no GPU found: the NVIDIA driver .* is missing")
foothill_test_refusal(recent_driver ${emulated} "driver supports CUDA 12.4, but")
foothill_test_refusal(gpu ${emulated} "no GPU found: the driver says")
foothill_test_refusal(recent_gpu ${emulated} "compute capability 7.x, expected 8.0")
foothill_test_refusal(hopper ${emulated} "capability 8.x, and FOOTHILL_CUDA_ATTENTION=wgmma needs 9.0"
  FOOTHILL_CUDA_ATTENTION=wgmma)

set(on_emulator FOOTHILL_BACKEND=cuda LD_LIBRARY_PATH=${emulated} FOOTHILL_TEST_ROUNDS=1)
set(on_wgmma ${on_emulator} FOOTHILL_EMULATED_GPU=hopper FOOTHILL_CUDA_ATTENTION=wgmma)
add_test(NAME emulated_gpu_queue COMMAND foothill_emulated_gpu_tests)
add_test(NAME emulated_hopper_queue COMMAND foothill_emulated_gpu_tests)

# The ordinary tests, with fewer random cases.
file(STRINGS cpu_only.txt cpu_only REGEX "^[^#]")
file(STRINGS too_slow_to_emulate.txt too_slow REGEX "^[^#]")
string(JOIN : left_out ${cpu_only} ${too_slow})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu_only.txt too_slow_to_emulate.txt)
add_test(NAME emulated_gpu COMMAND foothill_tests --gtest_filter=-${left_out})
set_tests_properties(emulated_gpu PROPERTIES COST 100  # the longest, so it starts first
  ENVIRONMENT "${on_emulator}")

add_test(NAME emulated_nccl COMMAND foothill_tests
  --gtest_filter=ThroughNccl.*:*Across*/4RanksIn4ByRootInfo:*Across*/5RanksIn5*:Faults.AProcessKilled*-*Stalls*)
set_tests_properties(emulated_nccl PROPERTIES ENVIRONMENT "${on_emulator};FOOTHILL_EMULATED_HOSTS=1")

add_test(NAME emulated_hopper COMMAND foothill_tests --gtest_filter=*Attention*:*Sparse*-${left_out})
add_test(NAME emulated_hopper_waits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/remove_each_wait
  $<TARGET_FILE:foothill_tests> --gtest_filter=AttentionTiling.ManyTilesOfFewSteps)
add_test(NAME emulated_hopper_backward_waits COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/remove_each_wait
  $<TARGET_FILE:foothill_tests> --gtest_filter=AttentionGradTiling.ManyTilesOfFewVisits)
set_tests_properties(emulated_hopper_backward_waits PROPERTIES ENVIRONMENT "${on_wgmma}")
add_test(NAME emulated_hopper_video_attention COMMAND video_attention 1)
set_tests_properties(emulated_hopper_queue emulated_hopper emulated_hopper_waits emulated_hopper_video_attention
  PROPERTIES ENVIRONMENT "${on_wgmma}")
set_property(TEST emulated_hopper_video_attention APPEND PROPERTY ENVIRONMENT FOOTHILL_VERBOSE=1)
set_tests_properties(emulated_hopper_video_attention PROPERTIES FAIL_REGULAR_EXPRESSION kernel=cuda_mma)
