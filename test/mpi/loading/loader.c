/* loader MODULE: loads it as an interpreter would, and calls its `main`. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char** argv) {
    void* module = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL);
    if (module != NULL) return ((int (*)(int, char**))dlsym(module, "main"))(argc - 1, argv + 1);
    puts(dlerror());
    return 1;
}
