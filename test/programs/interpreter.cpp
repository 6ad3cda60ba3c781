// Loads an extension as Python does, with RTLD_LOCAL. It is not linked to Tenon.
#include <dlfcn.h>

#include <iostream>

int main(int /*argc*/, char** argv) {
    void* extension = ::dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    if (extension == nullptr) {
        std::cerr << ::dlerror() << '\n';
        return 1;
    }
    std::cout << reinterpret_cast<int (*)()>(::dlsym(extension, "count_ranks"))() << '\n';
    return ::dlclose(extension);
}
