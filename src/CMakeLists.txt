add_library(foothill_internal_headers INTERFACE)
target_include_directories(foothill_internal_headers INTERFACE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(foothill_internal_headers INTERFACE fmt::fmt)

set(kernels backend/cpu/kernels)
foothill_cpu_kernels(foothill_kernels kernel_objects
  ALL
    ${kernels}/attention/wide.cc
  REAL
    ${kernels}/attention/thin.cc
    ${kernels}/attention_grad/patch.cc
    ${kernels}/matmul/block.cc
  FLOAT
    ${kernels}/attention/classify_mask.cc
    ${kernels}/attention/merge_parts.cc
    ${kernels}/convert.cc
    ${kernels}/copy.cc
    ${kernels}/reduce.cc
)

file(GLOB sources CONFIGURE_DEPENDS
  core/*.cc backend/*.cc backend/cpu/*.cc runtime/*.cc runtime/check/*.cc comm/*.cc ops/*.cc ops/*/*.cc api/*.cc api/*/*.cc)
add_library(foothill_objects OBJECT ${sources})
target_compile_definitions(foothill_objects PRIVATE FOOTHILL_VERSION="${PROJECT_VERSION}")
if(NOT FOOTHILL_SANITIZE)
  target_compile_options(foothill_objects PRIVATE $<$<CONFIG:Release>:-O2>)  # only the kernels gain from -O3
endif()
add_library(foothill_dependencies INTERFACE)
target_link_libraries(foothill_dependencies INTERFACE fmt::fmt TBB::tbb Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(foothill_objects PRIVATE foothill_internal_headers foothill_dependencies nlohmann_json::nlohmann_json)

# The baseline objects come first, for the reason given in CpuTargets.cmake.
set(objects $<TARGET_OBJECTS:foothill_objects> ${kernel_objects})
set(FOOTHILL_OBJECTS ${objects} PARENT_SCOPE)
add_library(foothill SHARED ${objects})
add_library(Foothill::foothill ALIAS foothill)
target_include_directories(foothill INTERFACE
  "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include;${PROJECT_SOURCE_DIR}/include/aclnn>"
  "$<INSTALL_INTERFACE:include;include/aclnn>")
target_link_libraries(foothill PRIVATE foothill_dependencies)
# nodelete: threads of the library outlive a dlclose.
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_link_options(foothill PRIVATE LINKER:--version-script=${exports} LINKER:-z,nodelete LINKER:--no-undefined)
set_target_properties(foothill PROPERTIES LINK_DEPENDS ${exports})

add_subdirectory(comm/gloo)
