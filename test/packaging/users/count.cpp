#include <tenon/tenon.hpp>

#include <iostream>

int main() {
    tenon::Runtime runtime;
    const int ranks = runtime.world().allreduce(1, tenon::sum);
    if (runtime.world().rank() == 0) std::cout << ranks << '\n';
}
