#include "base/staging/tree_writer.hpp"

#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <algorithm>
#include <array>
#include <set>

namespace tenon::base {
namespace {

void change_mode(const Path& path, mode_t mode) {
    const std::optional<struct stat> present = status_of(path);
    if (present && (present->st_mode & ALLPERMS) == (mode & ALLPERMS)) return;
    if (::chmod(path.c_str(), mode & ALLPERMS) != 0) fail_on_file("set the mode of", path);
}

}  // namespace

TreeWriter::TreeWriter(const Manifest& manifest, Path directory)
    : manifest_(manifest), directory_(std::move(directory)) {
    for (const Manifest::Item& item : manifest.items()) {
        const Path destination = directory_ / item.name;
        const std::optional<struct stat> old = status_of(destination);
        if (old && S_ISDIR(old->st_mode) != S_ISDIR(item.mode))
            throw Error(utils::quote(destination.native()) + (S_ISDIR(item.mode)
                                                                  ? " is no directory, and the source is one"
                                                                  : " is a directory, and the source is none"));
        bool is_alike = old && (old->st_mode & S_IFMT) == (item.mode & S_IFMT);
        if (is_alike && S_ISREG(item.mode))
            is_alike = std::cmp_equal(old->st_size, item.size) && ::access(destination.c_str(), R_OK) == 0;
        if (is_alike && S_ISLNK(item.mode))
            is_alike = std::filesystem::read_symlink(destination).native() == item.target;
        states_.push_back(is_alike ? State::alike_so_far : State::missing);
        found_.push_back(old.value_or(FileStatus{}));
    }
}

bool TreeWriter::may_have(std::uint64_t offset, std::size_t size) const {
    return std::ranges::none_of(manifest_.segments(offset, size),
                                [&](const auto& segment) { return states_[segment.item] == State::missing; });
}

Digest TreeWriter::digest_of(std::uint64_t offset, std::size_t size) const {
    Hasher hasher;
    for (const Manifest::Segment& segment : manifest_.segments(offset, size))
        File(destination_of(segment.item))
            .read_in_parts(segment.offset, segment.size, [&](std::uint64_t, utils::Bytes part) { hasher.add(part); });
    return hasher.digest();
}

Path TreeWriter::draft_of(std::size_t item) {
    if (!temp_dir_) temp_dir_.emplace(directory_);
    return *temp_dir_ / std::to_string(item);
}

bool TreeWriter::has_already(const Manifest::Segment& segment, utils::Bytes bytes) const {
    bool is_equal = states_[segment.item] == State::alike_so_far;
    if (!is_equal) return false;
    File(destination_of(segment.item))
        .read_in_parts(segment.offset, segment.size, [&](std::uint64_t offset, utils::Bytes part) {
            is_equal = is_equal && std::memcmp(part.data(), &bytes[offset - segment.offset], part.size()) == 0;
        });
    return is_equal;
}

File TreeWriter::open_draft(const Manifest::Segment& segment) {
    File draft(draft_of(segment.item), O_WRONLY | (states_[segment.item] == State::drafted ? 0 : O_CREAT),
               S_IRUSR | S_IWUSR);
    if (std::exchange(states_[segment.item], State::drafted) == State::alike_so_far)
        copy_old(segment.item, 0, segment.offset, draft);
    return draft;
}

void TreeWriter::copy_old(std::size_t item, std::uint64_t offset, std::uint64_t size, const File& draft) const {
    File(destination_of(item)).read_in_parts(offset, size, [&](std::uint64_t at, utils::Bytes part) {
        draft.write(at, part);
    });
    require_unchanged(item);
}

// Bytes that matched earlier are not compared again, so the existing file must not have changed since the start.
void TreeWriter::require_unchanged(std::size_t item) const {
    const FileStatus now = status_of(destination_of(item)).value_or(FileStatus{});
    const FileStatus& then = found_[item];
    if (now.st_ino != then.st_ino || now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != then.st_mtim.tv_nsec)
        throw Error(utils::quote(destination_of(item).native()) + " has been changed by another process meanwhile");
}

// Checks in advance that a draft can be renamed into `folder`. Otherwise `commit` could fail halfway.
void TreeWriter::require_can_rename_into(const Path& folder) const {
    FileStatus status{};
    FileStatus top{};
    if (::stat(folder.c_str(), &status) != 0 || ::stat(directory_.c_str(), &top) != 0) return;
    if (status.st_dev != top.st_dev)
        throw Error(utils::quote(folder.native()) +
                    " is on another file system than the directory. Stage that part by itself");
    if (status.st_uid != ::geteuid() && ::access(folder.c_str(), W_OK) != 0) fail_on_file("write in", folder);
}

void TreeWriter::take(std::uint64_t offset, utils::Bytes bytes) {
    for (const Manifest::Segment& segment : manifest_.segments(offset, bytes.size())) {
        const utils::Bytes part = bytes.subspan(segment.range_offset, segment.size);
        if (!has_already(segment, part)) open_draft(segment).write(segment.offset, part);
    }
}

void TreeWriter::keep(std::uint64_t offset, std::size_t size) {
    for (const Manifest::Segment& segment : manifest_.segments(offset, size)) {
        if (states_[segment.item] == State::drafted)
            copy_old(segment.item, segment.offset, segment.size, open_draft(segment));
    }
}

void TreeWriter::finish() {
    for (std::size_t index = 0; index < states_.size(); ++index) {
        const Manifest::Item& item = manifest_.items()[index];
        if (states_[index] != State::alike_so_far) require_can_rename_into(destination_of(index).parent_path());
        if (states_[index] == State::alike_so_far && S_ISREG(item.mode)) require_unchanged(index);
        if (states_[index] == State::alike_so_far || S_ISDIR(item.mode)) continue;
        if (S_ISLNK(item.mode)) {
            if (::symlink(item.target.c_str(), draft_of(index).c_str()) != 0)
                fail_on_file("make the link", destination_of(index));
        } else {
            const File draft = open_draft({index, 0, 0, 0});
            const std::array times = {item.modified, item.modified};
            ::futimens(draft.descriptor(), times.data());
            draft.set_mode(item.mode & ALLPERMS);
            draft.sync();
        }
        states_[index] = State::drafted;
    }
}

std::size_t TreeWriter::commit() {
    const std::vector<Manifest::Item>& items = manifest_.items();
    const auto mode_of = [&](std::size_t index) {
        return S_ISDIR(found_[index].st_mode) ? found_[index].st_mode : items[index].mode;
    };
    std::set<Path> changed_folders;
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (states_[index] != State::alike_so_far) changed_folders.insert(destination_of(index).parent_path());
    }
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (states_[index] == State::drafted) rename_file(draft_of(index), destination_of(index));
        if (states_[index] == State::missing) make_folders(destination_of(index));
        if (S_ISDIR(items[index].mode) && changed_folders.contains(destination_of(index)))
            change_mode(destination_of(index), mode_of(index) | S_IRWXU);
    }
    for (const Path& folder : changed_folders) File(folder).sync();
    for (std::size_t index = items.size(); index-- > 0;) {
        if (!S_ISLNK(items[index].mode)) change_mode(destination_of(index), mode_of(index));
    }
    return static_cast<std::size_t>(std::ranges::count(states_, State::drafted));
}

}  // namespace tenon::base
