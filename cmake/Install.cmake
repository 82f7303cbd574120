# A relocatable tree in the shape of a CANN toolkit.
include(CMakePackageConfigHelpers)

install(TARGETS foothill EXPORT FoothillTargets LIBRARY DESTINATION lib64)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/set_env.sh DESTINATION .)

# Older programs include operators from aclnnop/level2/.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/aclnnop/ DESTINATION include/aclnnop/level2)

# CANN's libraries are all links to the one real library.
set(link_names ascendcl acl_rt acl_op_compiler nnopbase opapi opapi_math opapi_transformer opapi_nn opapi_cv hccl atb)
set(link_directory ${PROJECT_BINARY_DIR}/links)
file(MAKE_DIRECTORY ${link_directory})
foreach(name IN LISTS link_names)
  file(CREATE_LINK libfoothill.so ${link_directory}/lib${name}.so SYMBOLIC)
endforeach()
# ATB programs look for include/ and lib/ under a root of their own.
set(atb_home ${PROJECT_BINARY_DIR}/atb)
file(MAKE_DIRECTORY ${atb_home})
file(CREATE_LINK ../include ${atb_home}/include SYMBOLIC)
file(CREATE_LINK ../lib64 ${atb_home}/lib SYMBOLIC)
if(NOT SKBUILD)  # a wheel cannot hold links
  install(DIRECTORY ${link_directory}/ DESTINATION lib64)
  install(DIRECTORY ${atb_home} DESTINATION .)
endif()

# Under share/, which CMake searches everywhere; on Debian it skips lib64/.
install(EXPORT FoothillTargets NAMESPACE Foothill:: FILE FoothillConfig.cmake DESTINATION share/cmake/Foothill)
write_basic_package_version_file(FoothillConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/FoothillConfigVersion.cmake DESTINATION share/cmake/Foothill)

configure_file(${PROJECT_SOURCE_DIR}/cmake/foothill.pc.in foothill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/foothill.pc DESTINATION lib64/pkgconfig)
