#include "core/module.h"

#include <dlfcn.h>
#include <unistd.h>

#include <string>

namespace foothill {

void* LoadModule(const ModuleRequest& request) {
  Dl_info library;
  dladdr(reinterpret_cast<void*>(&LoadModule), &library);
  std::string path = library.dli_fname;
  path.replace(path.rfind('/') + 1, std::string::npos, request.file);
  if (access(path.c_str(), F_OK) != 0) {
    Fail(request.fault, "the {} module {} is missing: it is built only where {} is found", request.title, Quoted(path),
         request.built_with);
  }
  void* const module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | request.dlopen_flags);
  void* const entry = module != nullptr ? dlsym(module, request.entry) : nullptr;
  if (entry == nullptr) Fail(request.fault, "the {} module cannot be loaded: {}", request.title, dlerror());
  return entry;
}

}  // namespace foothill
