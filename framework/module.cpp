#include "framework/module.hpp"

#include "utils/errno_text.hpp"
#include "utils/file_descriptor.hpp"
#include "utils/mapping.hpp"

#include <tenon/error.hpp>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <mutex>
#include <stdexcept>

namespace tenon::framework {
namespace {

// Guards libltdl, which keeps process-wide state and has no locks of its own. The dynamic loader takes its own locks
// under this one, and runs the module's static constructors and destructors. The host takes no other lock under it.
std::mutex ltdl_mutex;

template <class T>
bool read_at(int file, std::size_t offset, T& value) {
    return ::pread(file, &value, sizeof value, static_cast<off_t>(offset)) == static_cast<ssize_t>(sizeof value);
}

/// dlopen maps a file without looking at its length, and dies of SIGBUS if a segment is cut short.
void check_not_truncated(const std::filesystem::path& path) {
    const utils::FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    struct stat status{};
    if (!file || ::fstat(file.get(), &status) != 0)
        throw std::invalid_argument("cannot open it: " + utils::errno_text());
    if (!S_ISREG(status.st_mode)) throw std::invalid_argument("it is not a regular file");

    const auto size = static_cast<std::size_t>(status.st_size);
    ElfW(Ehdr) header{};
    const bool has_header = read_at(file.get(), 0, header);
    if (std::memcmp(header.e_ident, ELFMAG, std::min<std::size_t>(size, SELFMAG)) != 0) {
        throw std::invalid_argument("it is not a shared library");
    }
    // Built for another CPU, which dlopen will report.
    if (has_header && header.e_phentsize != sizeof(ElfW(Phdr))) return;

    std::size_t needed = std::max(sizeof header, header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize);
    for (std::size_t i = 0; has_header && i < header.e_phnum; ++i) {
        ElfW(Phdr) segment{};
        const std::size_t offset = header.e_phoff + i * sizeof segment;
        const bool is_there = read_at(file.get(), offset, segment);
        needed = std::max(needed, is_there ? segment.p_offset + segment.p_filesz : offset + sizeof segment);
    }
    if (size < needed) {
        throw std::invalid_argument(fmt::format("the file is truncated: it has {} bytes of at least {}", size, needed));
    }
}

/// Refuses a module that any user could replace, since that user could run code in every job. A symbolic link can be
/// replaced as well as its target, so both folders are checked.
void check_not_world_writable(const std::filesystem::path& file) {
    namespace fs = std::filesystem;
    std::error_code error;
    const fs::path real = fs::canonical(file, error);
    for (const fs::path& path : {real, real.parent_path(), file.parent_path()}) {
        const fs::file_status status = fs::status(path, error);
        if (error || (status.permissions() & fs::perms::others_write) == fs::perms::none) continue;
        throw std::invalid_argument(fmt::format("any user may write to {}. {}", path.native(),
                                                path == real ? "Use chmod o-w" : "Move it, or use chmod o-w"));
    }
}

/// A module that finds no address space is not at fault, and skipping it would change what the job chooses.
void check_room_for(const std::filesystem::path& file) {
    std::error_code error;
    const std::uintmax_t size = std::filesystem::file_size(file, error);
    const bool is_too_large =
        !error && utils::Mapping(size, MAP_PRIVATE | MAP_ANONYMOUS).data() == nullptr && errno == ENOMEM;
    if (is_too_large || !utils::mapping_limit().empty())  // a module takes several mappings
        throw Error(fmt::format("cannot load {}: {}", file.native(), utils::errno_text(ENOMEM)));
}

lt_dlhandle open_with(int (*advise)(lt_dladvise*), const std::string& name) {
    lt_dladvise advice = nullptr;
    lt_dlhandle handle = nullptr;
    if (lt_dladvise_init(&advice) == 0 && advise(&advice) == 0) handle = lt_dlopenadvise(name.c_str(), advice);
    lt_dladvise_destroy(&advice);
    return handle;
}

lt_dlhandle open_module(const ModuleLocation& location) {
    if (!location.is_built_in()) return open_with(lt_dladvise_local, location.file);
    // libltdl forgets its lists at the last lt_dlexit, and ignores one that it has already.
    return lt_dlpreload(location.preloaded) == 0 ? open_with(lt_dladvise_preload, location.name) : nullptr;
}

std::string without_path(std::string_view message, const std::filesystem::path& file) {
    if (message.starts_with(file.native() + ": ")) message.remove_prefix(file.native().size() + 2);
    return std::string(message);
}

/// libltdl binds lazily, so a missing function would crash the job at its first call, and it reports every failure as
/// "file not found". Opening the file first with RTLD_NOW avoids both problems.
void* open_bound(const std::filesystem::path& file) {
    if (void* const handle = ::dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) return handle;
    const std::string reason = without_path(::dlerror(), file);
    check_room_for(file);
    throw std::invalid_argument(reason);
}

}  // namespace

std::string ModuleLocation::describe() const {
    return is_built_in() ? fmt::format("{} built into {}", name, file.native()) : file.native();
}

// The first entry names the list's owner. Each later one without an address begins a module, and names it NAME.a.
std::vector<ModuleLocation> preloaded_modules(const lt_dlsymlist* symbols, const std::filesystem::path& file) {
    std::vector<ModuleLocation> modules;
    for (const lt_dlsymlist* symbol = symbols + 1; symbol->name != nullptr; ++symbol) {
        if (symbol->address == nullptr) modules.push_back({file, std::filesystem::path(symbol->name).stem(), symbols});
    }
    return modules;
}

Module::Module(const ModuleLocation& location) {
    if (!location.is_built_in()) {
        check_not_truncated(location.file);
        check_not_world_writable(location.file);
    }
    const std::scoped_lock lock(ltdl_mutex);
    const std::unique_ptr<void, int (*)(void*)> probe(location.is_built_in() ? nullptr : open_bound(location.file),
                                                      ::dlclose);

    if (lt_dlinit() != 0) throw std::invalid_argument("libltdl does not start");
    handle_ = open_module(location);
    if (handle_ != nullptr) entry_ = reinterpret_cast<EntryFunction>(lt_dlsym(handle_, "tenon_component_entry"));
    if (entry_ != nullptr) return;

    const bool opened = handle_ != nullptr;
    if (opened) lt_dlclose(handle_);
    lt_dlexit();
    throw std::invalid_argument(opened ? "it does not export the symbol tenon_component_entry"
                                       : "libltdl cannot open it");
}

Module::~Module() {
    const std::scoped_lock lock(ltdl_mutex);
    lt_dlclose(handle_);
    lt_dlexit();
}

}  // namespace tenon::framework
