#include "test/programs/scenario.hpp"

#include <unistd.h>

#include <csignal>

namespace tenon::test {
namespace {

/// Arguments are NAME=VALUE to pass to the Runtime, NAME to print a parameter, and ?FRAMEWORK to print a choice.
int show(const Arguments& arguments) {
    Settings settings;
    for (const std::string& argument : arguments) {
        const std::size_t equals = argument.find('=');
        if (equals != std::string::npos) settings[argument.substr(0, equals)] = argument.substr(equals + 1);
    }
    Runtime runtime(settings);
    runtime.world().barrier();
    for (const std::string& argument : arguments) {
        if (argument.starts_with('?')) {
            say(runtime.selected(argument.substr(1)));
        } else if (argument.find('=') == std::string::npos) {
            say(runtime.parameter(argument));
        }
    }
    return 0;
}

int hello(const Arguments& /*arguments*/) {
    Runtime runtime;
    say(runtime.world().rank(), " of ", runtime.world().allreduce(1, sum));
    return 0;
}

int workers(const Arguments& /*arguments*/) {
    say(Runtime().workers());
    return 0;
}

int parent(const Arguments& arguments) {
    Runtime runtime;
    const int status = runtime.world().rank() == 0 ? std::system(arguments.at(0).c_str()) : 0;
    runtime.world().barrier();
    return status == 0 ? 0 : 1;
}

int twice(const Arguments& arguments) { return hello(arguments) + hello(arguments); }

int often(const Arguments& /*arguments*/) {
    for (int turn = 0; turn < 20; ++turn) Runtime().world().barrier();
    return 0;
}

int side_by_side(const Arguments& /*arguments*/) {
    Runtime first(Settings{{"barrier", "central"}});
    Runtime second(Settings{{"barrier", "dissemination"}});
    const auto cells = first.world().allocate<int>(1);
    const auto others = second.world().allocate<int>(1);
    cells.add(0, 0, 1);
    first.world().barrier();
    second.world().barrier();
    say(first.selected("barrier"), ' ', second.selected("barrier"), ' ', cells.get(0, 0), ' ', others.get(0, 0));
    return 0;
}

/// Uses every thread that Tenon can start.
int signals(const Arguments& arguments) {
    const auto dispositions = [] {
        std::vector<std::uintptr_t> all;
        sigset_t mask;
        ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
        for (int number = 1; number < 32; ++number) {
            struct sigaction action{};
            ::sigaction(number, nullptr, &action);
            all.push_back(reinterpret_cast<std::uintptr_t>(action.sa_handler));
            all.push_back(static_cast<std::uintptr_t>(sigismember(&mask, number)));
        }
        return all;
    };
    if (arguments == Arguments{"own-handler"}) std::ignore = std::signal(SIGSEGV, [](int /*signal*/) { std::abort(); });
    const auto before = dispositions();
    Runtime runtime(Settings{{"scheduler_workers", "2"}});
    const auto box = runtime.world().mailbox<int>([](int, int) {});
    runtime.parallel_for(0, 1000, [&](int index) { box.send(0, index); });
    box.drain();
    say(dispositions() == before ? "unchanged" : "changed");

    // If any of Tenon's threads had SIGUSR1 unblocked, the signal below would kill the process.
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    ::pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
    ::kill(::getpid(), SIGUSR1);
    int taken = 0;
    return ::sigwait(&wanted, &taken);
}

int outlive(const Arguments& /*arguments*/) {
    Symmetric<int> cells;
    Mailbox<int> box;
    Future<int> future;
    {
        Runtime runtime;
        cells = runtime.world().allocate<int>(1);
        box = runtime.world().mailbox<int>([](int, int) {});
        future = runtime.spawn([] { return 7; });
        cells.local()[0] = 5;
    }
    say(cells.local()[0], ' ', future.get());
    box.send(0, 1);
    return 0;
}

int lose_things(const Arguments& /*arguments*/) {
    Runtime runtime;
    if (runtime.world().rank() == 0) std::ignore = runtime.spawn([] { throw std::runtime_error("unheard"); });
    auto box = runtime.world().mailbox<int>([](int, int) {});
    if (runtime.world().rank() == 1) box = {};
    runtime.world().barrier();
    for (int i = 0; runtime.world().rank() == 0 && i < 500'000; ++i) box.send(1, i);
    return 0;
}

}  // namespace

Scenarios startup_scenarios() {
    return {{"show", show},
            {"hello", hello},
            {"workers", workers},
            {"twice", twice},
            {"often", often},
            {"parent", parent},
            {"side-by-side", side_by_side},
            {"signals", signals},
            {"outlive", outlive},
            {"lose-things", lose_things}};
}

}  // namespace tenon::test
