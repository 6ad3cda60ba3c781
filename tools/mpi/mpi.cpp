#include "tools/mpi/mpi.hpp"

#include "base/config/installation.hpp"
#include "tools/exit_status.hpp"
#include "tools/program.hpp"
#include "utils/errno_text.hpp"
#include "utils/log.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <fstream>

namespace tenon::tools {
namespace {

constexpr const char* preload_name = "libtenon-mpi.so";

/// Puts Tenon's library last in LD_PRELOAD, and removes any other copy of it.
void add_to_preload(const utils::Environment& environment) {
    const std::filesystem::path folder = base::find_installation().components.parent_path();
    std::string library = folder / preload_name;
    if (::access(library.c_str(), F_OK) != 0) {
        throw Error(fmt::format(
            "this Tenon was built without any MPI: there is no {}. Install Open MPI or MPICH with its headers, and "
            "configure and build Tenon again.",
            library));
    }
    // Spaces and colons separate the entries of LD_PRELOAD. Colons and semicolons separate those of LD_LIBRARY_PATH.
    if (library.find_first_of(" :") != std::string::npos) {
        if (library.find_first_of(":;") != std::string::npos) {
            throw Error(fmt::format("cannot preload {}, because of the ':' or ';' in its path. Move the installation.",
                                    library));
        }
        const std::string path = utils::value_of(environment, "LD_LIBRARY_PATH");
        ::setenv("LD_LIBRARY_PATH", (path + (path.empty() ? "" : ":") + folder.native()).c_str(), 1);
        library = preload_name;
    }
    std::string list = utils::value_of(environment, "LD_PRELOAD");
    std::ranges::replace(list, ' ', ':');
    std::vector<std::string> libraries = utils::split(list, ':');
    std::erase_if(libraries, [](const std::filesystem::path& one) { return one.filename() == preload_name; });
    libraries.push_back(library);
    ::setenv("LD_PRELOAD", utils::join(libraries, ":").c_str(), 1);
}

/// Whether it is an ELF program that needs no dynamic loader, and is not that loader itself.
bool is_statically_linked(const std::string& file) {
    std::ifstream input(file, std::ios::binary);
    const auto read = [&](auto& part) { return input.read(reinterpret_cast<char*>(&part), sizeof part).good(); };
    ElfW(Ehdr) header{};
    if (!read(header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return false;
    input.seekg(static_cast<std::streamoff>(header.e_phoff));
    for (int index = 0; index < header.e_phnum; ++index) {
        if (ElfW(Phdr) segment{}; !read(segment) || segment.p_type == PT_INTERP) return false;
    }
    return !std::filesystem::path(file).filename().native().starts_with("ld-");
}

bool changes_identity(const std::string& file) {
    struct stat status{};
    return ::stat(file.c_str(), &status) == 0 && (((status.st_mode & S_ISUID) != 0 && status.st_uid != ::getuid()) ||
                                                  ((status.st_mode & S_ISGID) != 0 && status.st_gid != ::getgid()));
}

bool is_first_mpi_rank(const utils::Environment& environment) {
    for (const char* variable : {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"}) {
        if (environment.contains(variable)) return environment.at(variable) == "0";
    }
    return true;
}

void warn_if_preload_is_ignored(const std::string& file) {
    const bool is_static = is_statically_linked(file);
    if (!is_static && !changes_identity(file)) return;
    utils::report(fmt::format("{} is {} and ignores LD_PRELOAD, so its calls go to the MPI alone.", utils::quote(file),
                              is_static ? "statically linked" : "set-uid or set-gid"));
}

}  // namespace

int exec_mpi_program(const MpiOptions& options) {
    const utils::Environment environment = utils::read_environment();
    options.settings.export_to_this_process();
    add_to_preload(environment);
    // Under Open MPI's mpirun the value is the rank, which a value inherited from mpirun's environment cannot be.
    const auto rank = environment.find("OMPI_COMM_WORLD_RANK");
    ::setenv("TENON_MPI_ALL_RANKS", rank == environment.end() ? "yes" : rank->second.c_str(), 1);

    const std::string& name = options.command.front();
    std::string file;
    try {
        file = find_program(name, environment);
    } catch (const UsageError& error) {
        utils::report(error.what());
        return ::access(name.c_str(), F_OK) == 0 ? not_executable : not_found;
    }
    if (is_first_mpi_rank(environment)) warn_if_preload_is_ignored(file);

    std::vector<std::string> words = options.command;
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    ::execvp(file.c_str(), arguments.data());
    const bool lacks_interpreter = errno == ENOENT;
    const std::string why = lacks_interpreter ? "its interpreter is missing" : utils::errno_text();
    utils::report(fmt::format("cannot run {}: {}", utils::quote(name), why));
    return lacks_interpreter ? not_found : not_executable;
}

}  // namespace tenon::tools
