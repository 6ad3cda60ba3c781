#include "bindings/shmem/variables.hpp"

#include "utils/at_scope_exit.hpp"
#include "utils/errno_text.hpp"
#include "utils/hash.hpp"
#include "utils/mapping.hpp"
#include "utils/zero_pages.hpp"

#include <tenon/error.hpp>

#include <link.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

namespace tenon::shmem {
namespace {

using Pages = std::span<std::byte>;
using Segment = ElfW(Phdr);

thread_local std::byte* copy_for_child = nullptr;

[[noreturn]] void refuse_move() {
    throw Error("cannot make the program's variables symmetric: " + utils::errno_text());
}

std::byte* at_address(std::uintptr_t address) {
    return reinterpret_cast<std::byte*>(address);  // NOLINT(performance-no-int-to-ptr)
}

// Copies the words that are not zero, so that the untouched pages of a large array take no memory. Returns a digest of
// what it has read; with a null `target` it only computes that. Sanitizers are off, because the reads cross their guard
// zones.
__attribute__((no_sanitize("address", "thread"))) std::uint64_t copy_pages(std::byte* target, Pages source) {
    auto* const to = reinterpret_cast<volatile std::uint64_t*>(target);
    const auto* const from = reinterpret_cast<const volatile std::uint64_t*>(source.data());
    std::uint64_t digest = 0;
    for (std::size_t index = 0, count = source.size() / sizeof *from; index < count; ++index) {
        const std::uint64_t word = from[index];
        if (word == 0) continue;
        if (to != nullptr) to[index] = word;
        digest = utils::mix(utils::mix(digest, index), word);
    }
    return digest;
}

// Uses the raw system call, because a sanitizer's wrapper would discard what it knows about those addresses.
bool remap(std::byte* from, std::size_t size_to_unmap, Pages place) {
    return ::syscall(SYS_mremap, from, size_to_unmap, place.size(), MREMAP_MAYMOVE | MREMAP_FIXED, place.data()) != -1;
}

// Maps the shared pages at `target` once more, at `place`. Without their file, that takes an mremap with an old size of
// 0, which valgrind refuses.
bool map_again(std::byte* target, int file, off_t offset, Pages place) {
    if (file < 0) return remap(target, 0, place);
    return ::syscall(SYS_mmap, place.data(), place.size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file,
                     offset) != -1;
}

// Copies `part` to the shared pages at `target`, and then maps those pages at the address of `part`. If `part` is
// shared already, its old pages are kept mapped and read again, to detect a write by another thread during the copy.
void move_pages(Pages part, std::byte* target, int file, off_t offset, bool are_shared) {
    const long old_pages = are_shared ? ::syscall(SYS_mremap, part.data(), 0, part.size(), MREMAP_MAYMOVE) : 0;
    if (old_pages == -1) refuse_move();
    const utils::AtScopeExit unmap([&] {
        if (are_shared) ::syscall(SYS_munmap, old_pages, part.size());
    });
    const std::uint64_t copied = copy_pages(target, part);
    if (!map_again(target, file, offset, part)) refuse_move();
    if (!are_shared || copy_pages(nullptr, {at_address(static_cast<std::uintptr_t>(old_pages)), part.size()}) == copied)
        return;
    throw Error(
        "another thread has written a global or static variable while those were made symmetric, and that write is "
        "lost. Start such threads after this call");
}

bool needs_this_library(const dl_phdr_info& program, const Segment& dynamic) {
    const auto* const entries = reinterpret_cast<const ElfW(Dyn)*>(at_address(program.dlpi_addr + dynamic.p_vaddr));
    std::uintptr_t names = 0;
    for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_STRTAB) names = entry->d_un.d_ptr;
    }
    if (names < program.dlpi_addr) names += program.dlpi_addr;  // not every loader relocates it
    for (const auto* entry = entries; entry->d_tag != DT_NULL; ++entry) {
        if (entry->d_tag == DT_NEEDED &&
            std::string_view(reinterpret_cast<const char*>(at_address(names + entry->d_un.d_val)))
                .starts_with("libtenon-shmem."))
            return true;
    }
    return false;
}

dl_phdr_info main_program() {
    dl_phdr_info program{};
    const auto take_first = [](dl_phdr_info* object, std::size_t /*size*/, void* first) {
        *static_cast<dl_phdr_info*>(first) = *object;
        return 1;
    };
    ::dl_iterate_phdr(take_first, &program);
    return program;
}

[[gnu::constructor]] void move_at_load() {
    try {
        if (!Variables::of_process().range().empty()) Variables::of_process().file();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): shmem_init tries again, and says why
    }
}

}  // namespace

// The object is never destroyed, since a program may fork while it exits.
Variables& Variables::of_process() {
    static auto* const instance = new Variables();
    return *instance;
}

// The move is safe if the process has one thread, or if the program links to this library. In the second case this runs
// before `main`, when any threads belong to other libraries and do not touch the program's variables.
Variables::Variables() : may_move_(__libc_single_threaded != 0) {
    const dl_phdr_info program = main_program();
    const std::span segments(program.dlpi_phdr, program.dlpi_phnum);
    std::uintptr_t end_of_protected = 0;
    for (const Segment& segment : segments) {
        if (segment.p_type == PT_DYNAMIC && needs_this_library(program, segment)) may_move_ = true;
        const Pages bytes(at_address(program.dlpi_addr + segment.p_vaddr), segment.p_memsz);
        identity_ = utils::mix(utils::mix(identity_, segment.p_vaddr), segment.p_memsz);
        if (segment.p_type == PT_NOTE)  // the build's id
            identity_ =
                utils::mix(identity_, std::string_view(reinterpret_cast<const char*>(bytes.data()), bytes.size()));
        if (segment.p_type != PT_GNU_RELRO) continue;
        end_of_protected = program.dlpi_addr + segment.p_vaddr + segment.p_memsz;
        constant_.push_back(bytes);
    }
    for (const Segment& segment : segments) {
        if (segment.p_type != PT_LOAD || (segment.p_flags & PF_R) == 0) continue;
        const std::uintptr_t begin = program.dlpi_addr + segment.p_vaddr;
        const std::uintptr_t end = begin + segment.p_memsz;
        const std::uintptr_t first = std::max(begin, end_of_protected);
        if ((segment.p_flags & PF_W) == 0) {
            constant_.emplace_back(at_address(begin), segment.p_memsz);
        } else if (first < end) {
            writable_.push_back(utils::pages_around(at_address(first), end - first));
        }
    }
    if (!writable_.empty()) range_ = {writable_.front().data(), writable_.back().data() + writable_.back().size()};
    ::pthread_atfork([] { of_process().prepare_fork(); },
                     [] {
                         if (copy_for_child != nullptr) ::munmap(copy_for_child, of_process().range_.size());
                     },
                     [] { of_process().make_private(); });
}

int Variables::file() {
    if (has_file()) return file_->descriptor;
    if (range_.size() > utils::ulimits::file_size.value()) {  // ftruncate would raise SIGXFSZ
        throw Error("cannot make the program's variables symmetric, since they take " + std::to_string(range_.size()) +
                    " bytes, and " + utils::ulimits::file_size.describe());
    }
    const utils::FileDescriptor file(::memfd_create("tenon-variables", MFD_CLOEXEC));
    if (!file || ::ftruncate(file.get(), static_cast<off_t>(range_.size())) != 0) refuse_move();
    const utils::Mapping pages(range_.size(), MAP_SHARED, file.get());
    if (!pages) refuse_move();
    move_to(pages.data(), file.get());

    // Keep the descriptor away from the numbers of the standard streams, which may be closed, and if possible from the
    // low numbers that a program may expect to get.
    for (const int lowest : {256, STDERR_FILENO + 1}) {
        const int descriptor = ::fcntl(file.get(), F_DUPFD_CLOEXEC, lowest);
        if (descriptor >= 0) return file_.emplace(base::FdHandle::of(descriptor)).descriptor;
    }
    refuse_move();
}

bool Variables::has_file() const {
    const base::FdHandle now = base::FdHandle::of(file_ ? file_->descriptor : -1);
    return file_ && now.device == file_->device && now.inode == file_->inode;
}

void Variables::drop_file() {
    if (has_file()) ::close(file_->descriptor);
    file_.reset();
}

void Variables::move_to(std::byte* pages, int file_of_pages) {
    const bool were_shared = is_shared_;
    const auto place_of = [&](Pages part) { return pages + (part.data() - range_.data()); };
    for (const Pages part : constant_) {
        if (part.data() > range_.data() && part.data() < range_.data() + range_.size()) {
            const Pages whole = utils::pages_around(part.data(), part.size());
            copy_pages(place_of(whole), whole);
        }
    }
    for (const Pages part : writable_) {
        move_pages(part, place_of(part), file_of_pages, part.data() - range_.data(), were_shared);
        is_shared_ = true;
        ::madvise(part.data(), part.size(), MADV_DOFORK);
        ::madvise(part.data(), part.size(), MADV_DODUMP);
    }
    drop_file();
}

bool Variables::is_constant(const void* address, std::size_t size) const {
    return std::ranges::any_of(constant_, [&](Pages part) {
        const std::size_t offset =
            reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(part.data());
        return offset < part.size() && size <= part.size() - offset;
    });
}

// Runs before fork(). Makes the private copy of the variables that the child will map in place of the shared pages.
void Variables::prepare_fork() const noexcept {
    copy_for_child = nullptr;
    if (!is_shared_) return;
    void* const copy =
        ::mmap(nullptr, range_.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (copy == MAP_FAILED) return;
    copy_for_child = static_cast<std::byte*>(copy);
    const int file = has_file() ? file_->descriptor : -1;
    for (const Pages part : writable_) {
        const off_t offset = part.data() - range_.data();
        if (file >= 0) {
            utils::copy_to_zeros(copy_for_child + offset, part, file, offset);
        } else {
            copy_pages(copy_for_child + offset, part);
        }
    }
}

void Variables::make_private() noexcept {
    if (!std::exchange(is_shared_, false)) return;
    for (const Pages part : writable_) {
        if (copy_for_child != nullptr && remap(copy_for_child + (part.data() - range_.data()), part.size(), part))
            continue;
        std::fputs("tenon: a child of fork() has no room for its own copy of the program's variables\n", stderr);
        ::_exit(EXIT_FAILURE);
    }
    drop_file();
}

}  // namespace tenon::shmem
