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
        const Path place = directory_ / item.name;
        const std::optional<struct stat> old = status_of(place);
        if (old && S_ISDIR(old->st_mode) != S_ISDIR(item.mode))
            throw Error(utils::quote(place.native()) + (S_ISDIR(item.mode)
                                                            ? " is no directory, and the source is one"
                                                            : " is a directory, and the source is none"));
        bool is_alike = old && (old->st_mode & S_IFMT) == (item.mode & S_IFMT);
        if (is_alike && S_ISREG(item.mode))
            is_alike = std::cmp_equal(old->st_size, item.size) && ::access(place.c_str(), R_OK) == 0;
        if (is_alike && S_ISLNK(item.mode)) is_alike = std::filesystem::read_symlink(place).native() == item.target;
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
        File(place_of(segment.item)).read_in_parts(segment.offset, segment.size, [&](std::uint64_t, utils::Bytes part) {
            hasher.add(part);
        });
    return hasher.digest();
}

Path TreeWriter::draft_of(std::size_t item) {
    if (!workshop_) workshop_.emplace(directory_);
    return *workshop_ / std::to_string(item);
}

bool TreeWriter::has_already(const Manifest::Segment& segment, utils::Bytes bytes) const {
    bool is_equal = states_[segment.item] == State::alike_so_far;
    if (!is_equal) return false;
    File(place_of(segment.item))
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
    File(place_of(item)).read_in_parts(offset, size, [&](std::uint64_t at, utils::Bytes part) {
        draft.write(at, part);
    });
    require_unchanged(item);
}

// What was compared earlier is taken on trust.
void TreeWriter::require_unchanged(std::size_t item) const {
    const FileStatus now = status_of(place_of(item)).value_or(FileStatus{});
    const FileStatus& then = found_[item];
    if (now.st_ino != then.st_ino || now.st_size != then.st_size || now.st_mtim.tv_sec != then.st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != then.st_mtim.tv_nsec)
        throw Error(utils::quote(place_of(item).native()) + " has been changed by another process meanwhile");
}

// Or the commit would stop halfway.
void TreeWriter::require_way_to(const Path& folder) const {
    FileStatus status{};
    FileStatus workshop{};
    if (::stat(folder.c_str(), &status) != 0 || ::stat(directory_.c_str(), &workshop) != 0) return;
    if (status.st_dev != workshop.st_dev)
        throw Error(utils::quote(folder.native()) +
                    " is on another file system than the directory. Stage that part by itself");
    if (status.st_uid != ::geteuid() && ::access(folder.c_str(), W_OK) != 0) fail_on_file("write in", folder);
}

void TreeWriter::take(std::uint64_t offset, utils::Bytes bytes) {
    for (const Manifest::Segment& segment : manifest_.segments(offset, bytes.size())) {
        const utils::Bytes part = bytes.subspan(segment.place, segment.size);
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
        if (states_[index] != State::alike_so_far) require_way_to(place_of(index).parent_path());
        if (states_[index] == State::alike_so_far && S_ISREG(item.mode)) require_unchanged(index);
        if (states_[index] == State::alike_so_far || S_ISDIR(item.mode)) continue;
        if (S_ISLNK(item.mode)) {
            if (::symlink(item.target.c_str(), draft_of(index).c_str()) != 0)
                fail_on_file("make the link", place_of(index));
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
        if (states_[index] != State::alike_so_far) changed_folders.insert(place_of(index).parent_path());
    }
    for (std::size_t index = 0; index < items.size(); ++index) {
        if (states_[index] == State::drafted) rename_file(draft_of(index), place_of(index));
        if (states_[index] == State::missing) make_folders(place_of(index));
        if (S_ISDIR(items[index].mode) && changed_folders.contains(place_of(index)))
            change_mode(place_of(index), mode_of(index) | S_IRWXU);
    }
    for (const Path& folder : changed_folders) File(folder).sync();
    for (std::size_t index = items.size(); index-- > 0;) {
        if (!S_ISLNK(items[index].mode)) change_mode(place_of(index), mode_of(index));
    }
    return static_cast<std::size_t>(std::ranges::count(states_, State::drafted));
}

}  // namespace tenon::base
