#include "test/programs/scenario.hpp"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <thread>

namespace tenon::test {
namespace {

namespace fs = std::filesystem;

constexpr auto built_mode = static_cast<fs::perms>(0751);

std::string content_of(std::size_t size) {
    std::string text(size, '\0');
    for (std::size_t index = 0; index < size; ++index) text[index] = static_cast<char>(index * 7 + index / 251);
    return text;
}

BuildOn policy_in(const std::string& name) {
    return name == "root" ? BuildOn::root : name == "node" ? BuildOn::node : BuildOn::process;
}

/// Returns this rank's directory. The directories are assigned to the ranks round-robin.
fs::path own_directory(const Team& world, std::span<const std::string> directories) {
    return directories[static_cast<std::size_t>(world.rank()) % directories.size()];
}

/// Gathers one letter from each rank. Rank 0 prints them after `label`.
void say_letters(const Team& world, const char* label, char own) {
    const std::vector<char> all = world.allgather(own);
    if (world.rank() == 0) say(label, ' ', std::string(all.begin(), all.end()));
}

bool is_right(const fs::path& file, std::size_t size) {
    std::ifstream input(file, std::ios::binary);
    std::string text(size + 1, '\0');
    text.resize(static_cast<std::size_t>(input.read(text.data(), std::ssize(text)).gcount()));
    return file.is_absolute() && text == content_of(size) && fs::status(file).permissions() == built_mode;
}

/// HOW POLICY KEY SIZE DIRECTORY...: prints who has built. HOW says what the builder does.
int build(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const std::string& how = arguments.at(0);
    const std::size_t size = std::stoul(arguments.at(3));
    const BuildOptions options{own_directory(world, std::span(arguments).subspan(4)),
                               arguments.at(2) + (how == "disagree" ? std::to_string(world.rank()) : ""),
                               policy_in(arguments.at(1))};
    bool has_built = false;
    const auto builder = [&](const fs::path& output) {
        has_built = true;
        if (how == "forget") return 0;
        const fs::path temporary = fs::path(output).replace_filename("temporary");
        if (how == "tidy") std::ofstream(temporary) << content_of(size);
        std::ofstream(output) << content_of(size);  // ignores a failed write on purpose
        if (how == "tidy") fs::remove(temporary);
        fs::permissions(output, built_mode);
        if (how == "throw") throw std::runtime_error("planted");
        if (how == "die") ::raise(SIGKILL);
        if (how == "linger") say("building");
        while (how == "linger" && !fs::exists("go")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
        return how == "fail" ? 3 : 0;
    };
    if (how == "tell") say("process ", ::getpid());
    try {
        const fs::path file = build_once(world, options, builder);
        if (how == "open-late") say("handed");
        while (how == "open-late" && !fs::exists("go")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
        if (!is_right(file, size)) say("WRONG file");
    } catch (const StagingFailed& error) {
        say("StagingFailed: ", error.what());
        return 0;
    }
    say_letters(world, "built", has_built ? '1' : '0');
    return 0;
}

/// DIRECTORY...: prints each rank's leader, and its role under each policy that allows the groups.
int groups(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const fs::path directory = own_directory(world, arguments);
    const Team group = world.split_by_directory(directory);
    say_letters(world, "leaders", static_cast<char>('0' + group.translate(0, world).value()));
    for (const char* policy : {"root", "node"})
        say_letters(world, policy,
                    std::array{'b', 'r', 'w'}.at(
                        static_cast<std::size_t>(build_role(world, {directory, "", policy_in(policy)}))));
    return 0;
}

/// DIRECTORY...: for every policy and every subset of the groups whose caches are warm, it counts the builds.
int warm_subsets(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const fs::path directory = own_directory(world, arguments);
    const Team group = world.split_by_directory(directory);
    const int count = world.allreduce(group.rank() == 0 ? 1 : 0, sum);
    int number = world.exclusive_scan(group.rank() == 0 ? 1 : 0, sum);
    group.broadcast(number, 0);

    int cases = 0;
    for (const BuildOn policy : {BuildOn::root, BuildOn::node, BuildOn::process}) {
        for (int warm = 0; warm < 1 << count && (policy != BuildOn::process || count == world.size()); ++warm) {
            const BuildOptions options{directory, "case " + std::to_string(++cases), policy};
            int builds = 0;
            const auto builder = [&](const fs::path& output) {
                ++builds;
                std::ofstream(output) << content_of(1000);
                fs::permissions(output, built_mode);
            };
            const bool is_warm = (warm >> number & 1) != 0;
            if (is_warm) build_once(group, options, builder);
            builds = 0;
            const bool is_due =
                policy == BuildOn::root ? warm == 0 && world.rank() == 0 : !is_warm && group.rank() == 0;
            if (!is_right(build_once(world, options, builder), 1000) || builds != (is_due ? 1 : 0))
                say("WRONG in ", options.key);
        }
    }
    if (world.rank() == 0) say(cases, " cases");
    return 0;
}

/// MIB DIRECTORY...: builds a sparse file with marked ends, and prints the KiB that the call has added to the peak.
int build_huge(const Arguments& arguments) {
    Runtime runtime;
    const Team& world = runtime.world();
    const std::streamoff size = std::stol(arguments.at(0)) << 20;
    const long before = status_field("VmHWM");
    const fs::path file =
        build_once(world, {own_directory(world, std::span(arguments).subspan(1)), "huge"},
                   [&](const fs::path& output) { (std::ofstream(output) << 'a').seekp(size - 1) << 'z'; });
    std::ifstream input(file);
    if (input.get() != 'a' || input.seekg(size - 1).get() != 'z') say("WRONG ends");
    say(status_field("VmHWM") - before);
    return 0;
}

/// Prints lines without flushing them, and kills itself once all ranks have printed theirs.
int print_and_die(const Arguments& /*arguments*/) {
    std::printf("before the start\n");
    Runtime runtime;
    std::printf("step 1\n");
    runtime.world().barrier();
    return ::raise(SIGKILL);
}

int show_key(const Arguments& arguments) {
    say(build_key(
        {.source = arguments.at(0), .compiler = arguments.at(1), .flags = {arguments.begin() + 2, arguments.end()}}));
    return 0;
}

}  // namespace

Scenarios stage_scenarios() {
    return {{"build", build},
            {"groups", groups},
            {"warm-subsets", warm_subsets},
            {"build-huge", build_huge},
            {"print-and-die", print_and_die},
            {"show-key", show_key}};
}

}  // namespace tenon::test
