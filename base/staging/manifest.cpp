#include "base/staging/manifest.hpp"

#include "utils/string_list.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace tenon::base {

Manifest Manifest::of(const Path& source) {
    struct stat status{};
    if (::stat(source.c_str(), &status) != 0) fail_on_file("read", source);
    const Path whole = source.has_filename() ? source : source.parent_path();
    const Path name = whole.filename();
    Manifest manifest;
    if (name.empty() || name == "." || name == "..") {
        manifest.base_ = whole;
        manifest.add_contents("");
    } else {
        manifest.base_ = whole.parent_path();
        manifest.add_tree(name, status);
    }
    return manifest;
}

void Manifest::add(Item item) {
    if (items_.size() == most_items)
        throw Error(fmt::format("a tree may have at most {} files and folders", most_items));
    item.start = bytes();
    items_.push_back(std::move(item));
}

void Manifest::add_tree(const Path& name, const struct stat& status) {
    // Clear the setuid and setgid bits of a file. The copy has another owner, whose rights they would grant.
    const mode_t mode = status.st_mode & ~(S_ISREG(status.st_mode) ? mode_t{S_ISUID | S_ISGID} : 0);
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode))
        throw Error(utils::quote((base_ / name).native()) + " is no file, directory or link");
    add({name, mode, S_ISREG(mode) ? static_cast<std::uint64_t>(status.st_size) : 0, status.st_mtim,
         S_ISLNK(mode) ? std::filesystem::read_symlink(base_ / name) : ""});
    if (S_ISDIR(mode)) add_contents(name);
}

void Manifest::add_contents(const Path& name) {
    std::vector<Path> names;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(base_ / name, error); !error && entry != end(entry);
         entry.increment(error))
        names.push_back(name / entry->path().filename());
    errno = error.value();
    if (error) fail_on_file("list", base_ / name);
    std::ranges::sort(names);
    for (const Path& inner : names) {
        if (const std::optional<struct stat> status = status_of(base_ / inner)) add_tree(inner, *status);
    }
}

std::string Manifest::pack() const {
    std::string packed;
    for (const Item& item : items_) {
        packed +=
            utils::pack({item.name, std::to_string(item.mode), std::to_string(item.size),
                         std::to_string(item.modified.tv_sec), std::to_string(item.modified.tv_nsec), item.target});
    }
    return packed;
}

Manifest Manifest::unpack(const std::string& packed) {
    constexpr std::size_t fields = 6;
    const utils::StringList all = utils::unpack(packed);
    Manifest manifest;
    for (std::span rest(all); rest.size() >= fields; rest = rest.subspan(fields)) {
        manifest.add({rest[0],
                      static_cast<mode_t>(std::stoul(rest[1])),
                      std::stoull(rest[2]),
                      {std::stol(rest[3]), std::stol(rest[4])},
                      rest[5]});
    }
    return manifest;
}

std::vector<Manifest::Segment> Manifest::segments(std::uint64_t offset, std::size_t size) const {
    std::vector<Segment> segments;
    auto item = std::ranges::partition_point(items_, [&](const Item& one) { return one.start + one.size <= offset; });
    for (std::size_t range_offset = 0; range_offset < size && item != items_.end(); ++item) {
        if (item->size == 0) continue;
        const std::uint64_t within = offset + range_offset - item->start;
        const std::size_t length = std::min<std::uint64_t>(item->size - within, size - range_offset);
        segments.push_back({static_cast<std::size_t>(item - items_.begin()), within, length, range_offset});
        range_offset += length;
    }
    return segments;
}

void Manifest::read(std::uint64_t offset, std::span<std::byte> bytes) const {
    for (const Segment& segment : segments(offset, bytes.size())) {
        const Item& item = items_[segment.item];
        const File file(base_ / item.name);
        file.read(segment.offset, bytes.subspan(segment.range_offset, segment.size));
        const struct stat now = file.status();
        if (std::cmp_not_equal(now.st_size, item.size) || now.st_mtim.tv_sec != item.modified.tv_sec ||
            now.st_mtim.tv_nsec != item.modified.tv_nsec)
            throw Error(utils::quote(file.path().native()) + " has changed while it was read");
    }
}

}  // namespace tenon::base
