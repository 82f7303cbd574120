# The benchmark's native part, which bench/*.py load with ctypes.
foothill_cpu_kernels(foothill_bench_kernels kernel_objects ALL native/kernels/limits.cc)
file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
add_library(foothill_bench_objects OBJECT ${sources} ${PROJECT_SOURCE_DIR}/src/backend/cpu/simd/targets.cc)
target_link_libraries(foothill_bench_objects PRIVATE Foothill::foothill foothill_internal_headers)
set_target_properties(foothill_bench_objects PROPERTIES CXX_VISIBILITY_PRESET default)

add_library(foothill_bench MODULE $<TARGET_OBJECTS:foothill_bench_objects> ${kernel_objects})
target_link_libraries(foothill_bench PRIVATE Foothill::foothill fmt::fmt Threads::Threads)
