# Source this from bash or zsh, to build and run CANN programs against the Foothill tree that holds it.
foothill_root=$(CDPATH= cd -- "$(dirname -- "${BASH_SOURCE:-$0}")" >/dev/null && pwd)

if [ -e "$foothill_root/lib64/libfoothill.so" ]; then
  export ASCEND_HOME="$foothill_root"
  export ASCEND_HOME_PATH="$foothill_root"
  export ASCEND_TOOLKIT_HOME="$foothill_root"
  export ASCEND_CUSTOM_PATH="$foothill_root"
  export ASCEND_AICPU_PATH="$foothill_root"
  export ASCEND_OPP_PATH="$foothill_root/opp"
  export ATB_HOME_PATH="$foothill_root/atb"
  export PATH="$foothill_root/bin${PATH:+:$PATH}"
  export LD_LIBRARY_PATH="$foothill_root/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  export PKG_CONFIG_PATH="$foothill_root/lib64/pkgconfig${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}"
  export CMAKE_PREFIX_PATH="$foothill_root${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
  unset foothill_root
else
  echo "set_env.sh: no lib64/libfoothill.so in $foothill_root: source the installed copy, from bash or zsh" >&2
  unset foothill_root
  false
fi
