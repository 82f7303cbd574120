/* usage: find_calls LIBRARY NAME...   Looks calls up as frameworks do, with no link to the library. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
  void* library = dlopen(argv[1], RTLD_LAZY);
  if (library == NULL) {
    puts(dlerror());
    return 1;
  }
  int missing = 0;
  for (int index = 2; index < argc; ++index) {
    if (dlsym(library, argv[index]) != NULL) continue;
    printf("%s is missing\n", argv[index]);
    missing = 1;
  }
  return missing;
}
