// Reading one rank's share of an edge list: two vertex numbers on each line, with blanks or a comma between them.
// Further columns are ignored, and so are blank lines and those that start with # or %.
#pragma once

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace bfs {

using Vertex = std::uint64_t;

struct Edge {
    Vertex from;
    Vertex to;
};

inline std::optional<Vertex> parse_vertex(std::string_view word) {
    Vertex vertex = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), vertex);
    return error == std::errc() && end == word.data() + word.size() ? std::optional(vertex) : std::nullopt;
}

/// Removes the first word from `line`, and the blanks or the comma after it. Says in `has_comma` which it was.
inline std::string_view take_word(std::string_view& line, bool& has_comma) {
    const auto skip_blanks = [&] { line.remove_prefix(std::min(line.find_first_not_of(" \t\r"), line.size())); };
    skip_blanks();
    const std::string_view word = line.substr(0, line.find_first_of(" \t\r,"));
    line.remove_prefix(word.size());
    skip_blanks();
    has_comma = line.starts_with(',');
    if (has_comma) line.remove_prefix(1);
    return word;
}

/// Mixed separators are refused, since "1,000 2,000" would read as the edge from 1 to 0.
inline std::optional<Edge> parse_edge(std::string_view line) {
    bool first_comma = false;
    bool second_comma = false;
    const std::optional<Vertex> from = parse_vertex(take_word(line, first_comma));
    const std::optional<Vertex> to = parse_vertex(take_word(line, second_comma));
    if (!from || !to || (!line.empty() && first_comma != second_comma)) return std::nullopt;
    return Edge{*from, *to};
}

struct Reading {
    std::uint64_t lines = 0;  ///< up to and including a faulty one
    std::string fault;        ///< what is wrong with the last of them
};

/// Calls `use` with each edge whose line starts in that one of `shares` equal parts of the file. Throws if the file
/// cannot be read.
template <class Use>
Reading for_each_edge(const std::string& path, std::uint64_t share, std::uint64_t shares, Use use) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'");
    if (!std::filesystem::is_regular_file(path)) throw std::runtime_error("'" + path + "' is not a regular file");
    const std::uint64_t length = std::filesystem::file_size(path) / shares + 1;

    std::string text;
    std::uint64_t position = share * length;
    if (share != 0 && std::getline(file.seekg(static_cast<std::streamoff>(position - 1)), text))
        position += text.size();

    Reading reading;
    for (; position < (share + 1) * length && std::getline(file, text); position += text.size() + 1) {
        ++reading.lines;
        std::string_view line = text;
        if (position == 0 && line.starts_with("\xef\xbb\xbf")) line.remove_prefix(3);
        const std::size_t start = line.find_first_not_of(" \t\r");
        if (start == std::string_view::npos) continue;
        if (line.find('\r', start) < line.find_last_not_of(" \t\r"))
            return {reading.lines, "lines must end in LF or CR LF"};
        if (line.starts_with("%%MatrixMarket"))
            return {reading.lines, "this is a Matrix Market file, not an edge list"};
        if (line[start] == '#' || line[start] == '%') continue;
        const std::optional<Edge> edge = parse_edge(line);
        if (!edge) return {reading.lines, "an edge is two whole numbers from 0 to 2^64 - 1, in plain digits"};
        use(*edge);
    }
    if (file.bad()) throw std::system_error(errno, std::generic_category(), "cannot read '" + path + "'");
    return reading;
}

}  // namespace bfs
