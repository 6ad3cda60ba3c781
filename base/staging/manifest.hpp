#pragma once

#include "base/staging/file.hpp"

#include <string>
#include <vector>

namespace tenon::base {

/// A file or a tree, without its contents. Those count as one stream: the files' bytes, end to end.
class Manifest {
public:
    static constexpr std::size_t most_items = 1'000'000;

    struct Item {
        Path name;    ///< below the directory that gets it
        mode_t mode;  ///< with its type: a file, a folder or a link
        std::uint64_t size;
        timespec modified;
        std::string target;       ///< of a link
        std::uint64_t start = 0;  ///< in the stream
    };

    /// The part of one file that a range of the stream covers.
    struct Segment {
        std::size_t item;
        std::uint64_t offset;  ///< in the file
        std::size_t size;
        std::size_t place;  ///< in the range
    };

    /// As `cp -R` has it, `source` keeps its last name, and `folder/.` stands for the contents. It is followed if it is
    /// a link, and links inside it are not.
    static Manifest of(const Path& source);

    static Manifest unpack(const std::string& packed);
    [[nodiscard]] std::string pack() const;

    /// A folder comes before what it holds.
    [[nodiscard]] const std::vector<Item>& items() const { return items_; }
    [[nodiscard]] std::uint64_t bytes() const { return items_.empty() ? 0 : items_.back().start + items_.back().size; }
    [[nodiscard]] std::vector<Segment> segments(std::uint64_t offset, std::size_t size) const;

    /// Reads a range of the stream, on the rank that has made it. Throws Error if a file has changed since.
    void read(std::uint64_t offset, std::span<std::byte> bytes) const;

private:
    void add(Item item);
    void add_tree(const Path& name, const struct stat& status);
    void add_contents(const Path& name);

    Path base_;  // what the names are below, at the source
    std::vector<Item> items_;
};

}  // namespace tenon::base
