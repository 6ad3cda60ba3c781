// Reading one rank's share of an edge list: two vertex numbers in each row, perhaps in quotes, with blanks, a comma or
// a semicolon between them. Further columns are ignored. So are empty rows, comments that start with # or %, and titles
// and a header above the first edge. Any other row is an error.
#pragma once

#include "row.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <system_error>

namespace bfs {

inline std::string_view without_byte_order_mark(std::string_view line) {
    return line.substr(line.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

struct Heading {
    std::uint64_t size = 0;  ///< the bytes of the titles and the header
    bool is_tabbed_table = false;
};

/// Measures the titles and the header above the first edge. Every rank does this, because they may extend into its
/// share of the file. If the file has no edge, or has a second header, the text rows are probably edges between named
/// vertices. The heading is then empty, so that those rows are reported as errors.
inline Heading read_heading(std::istream& file) {
    Heading heading;
    int headers = 0;
    for (std::string text; headers < 2 && std::getline(file, text); heading.size += text.size() + 1) {
        const Row::Kind kind = parse_row(without_byte_order_mark(text)).kind;
        if (kind == Row::Kind::header || kind == Row::Kind::edge) heading.is_tabbed_table |= is_tabbed_table(text);
        if (kind == Row::Kind::edge || kind == Row::Kind::fault) return heading;
        if (kind == Row::Kind::header) ++headers;
    }
    return {};
}

/// The start of a row, for a message.
inline std::string excerpt_of(std::string_view line) {
    std::string text(trimmed(line).substr(0, 60));
    std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, ' ');
    return "'" + text + "'";
}

struct Reading {
    std::uint64_t lines = 0;  ///< the lines read, including a faulty last one
    std::string fault;        ///< what is wrong with the last line, if anything
};

/// Divides the file into `shares` equal parts, and calls `use` with each edge whose line starts in part `share`. Throws
/// if the file cannot be read.
template <class Use>
Reading for_each_edge(const std::string& path, std::uint64_t share, std::uint64_t shares, Use use) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'");
    if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("'" + path + "' is not a regular file");
    const std::uint64_t length = std::filesystem::file_size(path) / shares + 1;

    const Heading heading = read_heading(file);
    file.clear();
    file.seekg(0);

    std::string text;
    std::uint64_t position = share * length;
    if (share != 0 && std::getline(file.seekg(static_cast<std::streamoff>(position - 1)), text))
        position += text.size();

    Reading reading;
    for (; position < (share + 1) * length && std::getline(file, text); position += text.size() + 1) {
        ++reading.lines;
        const std::string_view line = without_byte_order_mark(text);
        Row row = parse_row(line);
        if (row.kind == Row::Kind::edge && heading.is_tabbed_table && lacks_tabbed_cell(line)) row = {Row::Kind::fault};
        if (row.kind == Row::Kind::edge) {
            use(row.edge);
        } else if (row.kind != Row::Kind::nothing && position >= heading.size) {
            return {reading.lines, "cannot read " + excerpt_of(line) + ": " + std::string(row.why)};
        }
    }
    if (file.bad()) throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'");
    return reading;
}

}  // namespace bfs
