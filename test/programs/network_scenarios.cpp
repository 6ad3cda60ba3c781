#include "test/programs/scenario.hpp"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <fstream>

namespace tenon::test {
namespace {

/// Rank 0 does one `put`, `get` or `add` on rank 1.
int access_once(const Arguments& arguments) {
    Runtime runtime;
    const auto cells = runtime.world().allocate<long>(2);
    if (runtime.world().rank() == 0) {
        if (arguments.at(0) == "put") cells.put(1, 0, 1);
        if (arguments.at(0) == "get") std::ignore = cells.get(1, 0);
        if (arguments.at(0) == "add") cells.add(1, 0, 1);
    }
    runtime.world().barrier();
    return 0;
}

/// Rank 0 prints its transports and caches, and the network libraries that it has loaded.
int show_libraries(const Arguments& /*arguments*/) {
    Runtime runtime;
    std::string maps;
    std::getline(std::ifstream("/proc/self/maps"), maps, '\0');
    const auto if_loaded = [&](const char* name) { return maps.find(name) == std::string::npos ? "" : name; };
    if (runtime.world().rank() == 0)
        say(runtime.selected("transport"), ' ', runtime.selected("rcache"), ' ', if_loaded("libfabric"),
            if_loaded("libucp"));
    return 0;
}

/// As in a container.
void forbid_userfaultfd() {
    std::array<sock_filter, 4> steps = {{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_userfaultfd, 0, 1),
                                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{steps.size(), steps.data()};
    if (::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 || ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) != 0)
        throw std::runtime_error("no seccomp");
}

/// Rank 0 broadcasts one buffer five times, and prints its hits and misses. With an argument, it has no userfaultfd.
int reuse_a_buffer(const Arguments& arguments) {
    if (!arguments.empty()) forbid_userfaultfd();
    Runtime runtime;
    std::vector<char> buffer(1 << 20);
    for (int i = 0; i < 5; ++i) runtime.world().broadcast(std::span(buffer), 0);
    const RegistrationCounters counters = runtime.registration_counters();
    if (runtime.world().rank() == 0) say(counters.hits, ' ', counters.misses);
    return 0;
}

}  // namespace

Scenarios network_scenarios() {
    return {{"access-once", access_once}, {"show-libraries", show_libraries}, {"reuse-a-buffer", reuse_a_buffer}};
}

}  // namespace tenon::test
