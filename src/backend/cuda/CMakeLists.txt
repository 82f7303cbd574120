# The CUDA backend, as a module that libfoothill.so loads on request. The tests build the same sources for the host.
set(FOOTHILL_CUDA_HOST_SOURCES attention.cc copy.cc cuda_backend.cc gpu_stream.cc markers.cc matmul.cc reduce.cc)
set(FOOTHILL_CUDA_KERNELS
  kernels/attention/attention.cu kernels/attention/step_lists.cu kernels/copy.cu kernels/elementwise.cu)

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

add_library(foothill_cuda MODULE ${FOOTHILL_CUDA_HOST_SOURCES} ${FOOTHILL_CUDA_KERNELS})
# The static runtime looks for the driver only when called, so the module loads without one and can say so.
target_link_libraries(foothill_cuda PRIVATE foothill foothill_internal_headers CUDA::cudart_static CUDA::cublasLt)
target_compile_options(foothill_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>)
target_link_options(foothill_cuda PRIVATE LINKER:--no-undefined LINKER:--exclude-libs,ALL)
set_target_properties(foothill_cuda PROPERTIES
  CUDA_STANDARD 20 CUDA_VISIBILITY_PRESET hidden INSTALL_RPATH "$ORIGIN;${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(${FOOTHILL_CUDA_KERNELS} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(FOOTHILL_TESTS)  # attention uses every register, and a change that makes it spill must not pass
  set_source_files_properties(kernels/attention/attention.cu PROPERTIES
    COMPILE_OPTIONS "-Xptxas=--warn-on-spills,--warn-on-local-memory-usage,--warning-as-error")
endif()
install(TARGETS foothill_cuda LIBRARY DESTINATION lib64)
