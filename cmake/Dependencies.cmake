# Finds the libraries that every build needs, and names all that are missing at once.
find_package(Threads REQUIRED)

set(missing_packages)
macro(foothill_need name version debian_package)
  find_package(${name} ${version} QUIET)
  if(NOT ${name}_FOUND)
    message(SEND_ERROR "${name} ${version} or later was not found")
    string(APPEND missing_packages " ${debian_package}")
  endif()
endmacro()

foothill_need(fmt 9 libfmt-dev)
foothill_need(hwy 1.0.3 libhwy-dev)
foothill_need(nlohmann_json 3 nlohmann-json3-dev)
foothill_need(TBB 2021 libtbb-dev)
if(missing_packages)
  message(FATAL_ERROR "System packages are missing. On Debian:\n  sudo apt-get install${missing_packages}")
endif()
