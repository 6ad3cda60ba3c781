#pragma once

#include "base/staging/file.hpp"

#include <string>
#include <vector>

namespace tenon::base {

/// The metadata of a file or a directory tree. The contents are addressed as one "stream": the bytes of all files,
/// concatenated in the order of the items.
class Manifest {
public:
    static constexpr std::size_t most_items = 1'000'000;

    struct Item {
        Path name;    ///< relative to the destination directory
        mode_t mode;  ///< includes the type: regular file, folder or symbolic link
        std::uint64_t size;
        timespec modified;
        std::string target;       ///< of a symbolic link
        std::uint64_t start = 0;  ///< the item's offset in the stream
    };

    /// The part of one file that a range of the stream covers.
    struct Segment {
        std::size_t item;
        std::uint64_t offset;  ///< in the file
        std::size_t size;
        std::size_t range_offset;  ///< in the requested range of the stream
    };

    /// As with `cp -R`, the copy keeps the last component of `source` as its name, and `folder/.` means the folder's
    /// contents. If `source` is a symbolic link it is followed, but links inside the tree are not.
    static Manifest of(const Path& source);

    static Manifest unpack(const std::string& packed);
    [[nodiscard]] std::string pack() const;

    /// A folder comes before the items inside it.
    [[nodiscard]] const std::vector<Item>& items() const { return items_; }
    [[nodiscard]] std::uint64_t bytes() const { return items_.empty() ? 0 : items_.back().start + items_.back().size; }
    [[nodiscard]] std::vector<Segment> segments(std::uint64_t offset, std::size_t size) const;

    /// Reads a range of the stream, on the rank that called `of`. Throws Error if a file has changed since that call.
    void read(std::uint64_t offset, std::span<std::byte> bytes) const;

private:
    void add(Item item);
    void add_tree(const Path& name, const struct stat& status);
    void add_contents(const Path& name);

    Path base_;  // the source folder to which the names are relative
    std::vector<Item> items_;
};

}  // namespace tenon::base
