// Compiles an expression once for the whole job, and integrates it from 0 to 1:
//
//     tenon run -n 4 integrate CACHE_DIRECTORY '4 / (1 + x * x)'
//
// The expression is C++ in the variable x, with the functions of <math.h>. CXX names the compiler.
#include <tenon/tenon.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <iomanip>
#include <iostream>

namespace integrate {
namespace {

namespace fs = std::filesystem;
using Function = double (*)(double);

constexpr long slices = 1'000'000;

std::string source_for(const std::string& expression) {
    const auto is_arithmetic = [](unsigned char letter) {
        return std::isalnum(letter) != 0 ||
               std::string_view(" _.,+-*/()<>=!?:&|").find(static_cast<char>(letter)) != std::string_view::npos;
    };
    if (!std::ranges::all_of(expression, is_arithmetic))
        throw std::invalid_argument("the expression has a character that is no arithmetic");
    return "#include <math.h>\nextern \"C\" double function(double x) {\n    return " + expression + ";\n}\n";
}

/// If the compiler fails, this throws an exception with the compiler's output.
void compile(const tenon::BuildInputs& inputs, const fs::path& output) {
    const fs::path source = output.parent_path() / "function.cpp";
    const fs::path log = output.parent_path() / "log";
    std::ofstream(source) << inputs.source;
    std::vector<std::string> words = {inputs.compiler, source, "-o", output};
    words.insert(words.end(), inputs.flags.begin(), inputs.flags.end());
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
    pid_t child = 0;
    int status = ::posix_spawnp(&child, arguments.front(), &actions, nullptr, arguments.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    if (status == 0 && ::waitpid(child, &status, 0) == child && status == 0) return;
    std::string complaint;
    std::getline(std::ifstream(log), complaint, '\0');
    throw std::runtime_error(inputs.compiler + " says:\n" + complaint);
}

Function load(const fs::path& library) {
    void* const handle = ::dlopen(library.c_str(), RTLD_NOW);
    void* const symbol = handle == nullptr ? nullptr : ::dlsym(handle, "function");
    if (symbol == nullptr) throw std::runtime_error(::dlerror());
    return reinterpret_cast<Function>(symbol);
}

void run(const tenon::Team& world, const fs::path& cache, const std::string& expression) {
    const char* const compiler = std::getenv("CXX");
    const tenon::BuildInputs inputs{.source = source_for(expression),
                                    .compiler = compiler == nullptr ? "c++" : compiler,
                                    .flags = {"-O2", "-shared", "-fPIC"}};
    int builds = 0;
    const Function function = load(tenon::build_once(
        world, {.directory = cache, .key = tenon::build_key(world, inputs)}, [&](const fs::path& output) {
            ++builds;
            compile(inputs, output);
        }));

    double sum = 0;
    for (long slice = world.rank(); slice < slices; slice += world.size())
        sum += function((static_cast<double>(slice) + 0.5) / slices);
    sum = world.allreduce(sum, tenon::sum);
    builds = world.allreduce(builds, tenon::sum);
    if (world.rank() == 0)
        std::cout << std::setprecision(10) << sum / slices
                  << (builds == 0 ? ", from the cache\n" : ", compiled once\n");
}

}  // namespace
}  // namespace integrate

int main(int argc, char** argv) {
    if (argc != 3) {
        std::cerr << "usage: integrate CACHE_DIRECTORY EXPRESSION\n";
        return 2;
    }
    try {
        tenon::Runtime runtime;
        try {
            integrate::run(runtime.world(), argv[1], argv[2]);
        } catch (const tenon::StagingFailed& error) {
            if (runtime.world().rank() == 0) std::cerr << "integrate: " + std::string(error.what()) + '\n';
            return 1;
        }
    } catch (const std::exception& error) {
        std::cerr << "integrate: " + std::string(error.what()) + '\n';
        return 1;
    }
}
