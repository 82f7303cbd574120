# The CUDA backend, as a module that libfoothill.so loads on request. The tests build the same sources for the host.
file(GLOB_RECURSE FOOTHILL_CUDA_HOST_SOURCES RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cc)
file(GLOB_RECURSE FOOTHILL_CUDA_KERNELS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS *.cu)

if(NOT FOOTHILL_CUDA OR FOOTHILL_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()
find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_NVCC_EXECUTABLE OR NOT TARGET CUDA::cublasLt)
  message(STATUS "No CUDA toolkit of version 12 or later: the CUDA module is left out")
  return()
endif()

# sm_80's code also runs on sm_86 and sm_89, and the driver compiles sm_90's PTX for anything later.
set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs that the CUDA module is compiled for")
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
enable_language(CUDA)
set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)  # CMake knows this from 3.25.2, and Debian 12 has 3.25.1
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)

# Hopper's own instructions exist only in the target 90a, whose code runs on nothing else.
set(hopper_kernel attention/sm90/kernel.cu attention/backward/sm90/kernel.cu)
add_library(foothill_cuda_sm90 OBJECT ${hopper_kernel})
target_link_libraries(foothill_cuda_sm90 PRIVATE foothill_internal_headers)
target_compile_options(foothill_cuda_sm90 PRIVATE -gencode=arch=compute_90a,code=sm_90a)
set_target_properties(foothill_cuda_sm90 PROPERTIES CUDA_ARCHITECTURES OFF)

set(kernels ${FOOTHILL_CUDA_KERNELS})
list(REMOVE_ITEM kernels ${hopper_kernel})
add_library(foothill_cuda MODULE ${FOOTHILL_CUDA_HOST_SOURCES} ${kernels})
# The static runtime looks for the driver only when called, so the module loads without one and can say so.
target_link_libraries(foothill_cuda PRIVATE
  foothill_cuda_sm90 foothill foothill_internal_headers CUDA::cudart_static CUDA::cublasLt)
target_link_options(foothill_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(foothill_cuda PROPERTIES INSTALL_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(${FOOTHILL_CUDA_KERNELS} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(FOOTHILL_TESTS)  # attention uses every register, and a change that makes it spill or stall must not pass
  set_source_files_properties(attention/sm80/kernel.cu attention/sm80/full_kernel.cu ${hopper_kernel} PROPERTIES
    COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error")
  set_source_files_properties(attention/backward/fast_shape.cu attention/backward/general_shape.cu
    attention/backward/bias_grad.cu PROPERTIES COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warning-as-error")
  set_target_properties(foothill_cuda_sm90 PROPERTIES
    CUDA_COMPILER_LAUNCHER ${PROJECT_SOURCE_DIR}/scripts/refuse-serialised-wgmma)
endif()
install(TARGETS foothill_cuda LIBRARY DESTINATION lib64)
