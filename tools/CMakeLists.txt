add_executable(npu-smi npu_smi.cc)
target_link_libraries(npu-smi PRIVATE Foothill::foothill fmt::fmt)
set_target_properties(npu-smi PROPERTIES INSTALL_RPATH $ORIGIN/../lib64)
install(TARGETS npu-smi RUNTIME DESTINATION bin)
