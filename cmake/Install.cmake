# A relocatable tree in the shape of a CANN toolkit.
include(CMakePackageConfigHelpers)

install(TARGETS foothill EXPORT FoothillTargets LIBRARY DESTINATION lib64)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ DESTINATION include)
install(FILES ${PROJECT_SOURCE_DIR}/cmake/set_env.sh DESTINATION .)

# Older programs include operators from aclnnop/level2/.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/aclnnop/ DESTINATION include/aclnnop/level2)

# The rest of a toolkit is links, each given as its path, a space and its target.
set(tree_links)
# CANN's libraries are all the one real library.
foreach(name ascendcl acl_rt acl_op_compiler nnopbase opapi opapi_math opapi_transformer opapi_nn opapi_cv hccl atb
    runtime ascend_hal)
  list(APPEND tree_links "lib64/lib${name}.so libfoothill.so")
endforeach()
set(architecture_folders ${CMAKE_SYSTEM_PROCESSOR}-linux)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  list(APPEND architecture_folders arm64-linux)
endif()
foreach(folder acllib fwkacllib runtime ${architecture_folders})
  list(APPEND tree_links "${folder}/include ../include" "${folder}/lib64 ../lib64")
endforeach()
foreach(folder IN LISTS architecture_folders)
  list(APPEND tree_links "${folder}/ascend_toolkit_install.info ../share/foothill/ascend_toolkit_install.info")
endforeach()
list(APPEND tree_links "atb/include ../include" "atb/lib ../lib64" "lib64/stub ." "ascend-toolkit/latest .."
  "driver/lib64/driver ../../lib64" "driver/version.info ../share/foothill/version.info")

# Build files choose their calls by these numbers, which are those of the CANN release that Foothill follows.
set(version_files ${PROJECT_BINARY_DIR}/versions)
file(CONFIGURE OUTPUT ${version_files}/ascend_toolkit_install.info CONTENT "package_name=Foothill\nversion=9.0.0\n")
file(CONFIGURE OUTPUT ${version_files}/version.info CONTENT "package_name=Foothill\nVersion=9.0.0\n")
install(DIRECTORY ${version_files}/ DESTINATION share/foothill)

if(NOT SKBUILD)  # a wheel cannot hold links
  foreach(entry IN LISTS tree_links)
    separate_arguments(entry)
    list(GET entry 0 link)
    list(GET entry 1 target)
    cmake_path(GET link PARENT_PATH folder)
    install(CODE "
      file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${folder}\")
      file(CREATE_LINK ${target} \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${link}\" SYMBOLIC)")
  endforeach()
endif()

# Under share/, which CMake searches everywhere; on Debian it skips lib64/.
install(EXPORT FoothillTargets NAMESPACE Foothill:: FILE FoothillConfig.cmake DESTINATION share/cmake/Foothill)
write_basic_package_version_file(FoothillConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/FoothillConfigVersion.cmake DESTINATION share/cmake/Foothill)

configure_file(${PROJECT_SOURCE_DIR}/cmake/foothill.pc.in foothill.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/foothill.pc DESTINATION lib64/pkgconfig)
