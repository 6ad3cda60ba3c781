// One row of an edge list, as people type it and as spreadsheets save it.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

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

struct Row {
    enum class Kind : std::uint8_t {
        edge,
        nothing,  ///< it is empty, or a comment
        title,    ///< text, which is allowed only above the first edge
        header,   ///< the columns' names, allowed once above the first edge
        fault
    };

    Kind kind;
    Edge edge = {};
    std::string_view why = "an edge is two whole numbers from 0 to 2^64 - 1, in plain digits";
};

struct Cell {
    std::string_view text;  ///< without its quotes
    char separator;         ///< what follows it: a comma, a semicolon, a tab, a blank, or 0 at the row's end
};

inline std::string_view trimmed(std::string_view text) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r"), text.size()));
    return text.substr(0, text.find_last_not_of(" \t\r") + 1);
}

/// Splits a row into cells. Returns nullopt if a quote is not closed.
inline std::optional<std::vector<Cell>> cells_of(std::string_view line) {
    std::vector<Cell> cells;
    for (line = trimmed(line); !line.empty();) {
        const bool is_quoted = line.starts_with('"');
        std::size_t end = is_quoted ? line.find('"', 1) : 0;
        while (is_quoted && end != std::string_view::npos && line.substr(end).starts_with("\"\""))
            end = line.find('"', end + 2);
        if (end == std::string_view::npos) return std::nullopt;
        end = std::min(line.find_first_of(" \t,;", end), line.size());
        std::string_view text = line.substr(0, end);
        if (is_quoted && text.ends_with('"')) text = trimmed(text.substr(1, text.size() - 2));

        const std::size_t next = std::min(line.find_first_not_of(" \t", end), line.size());
        char separator = line.substr(end, next - end).find('\t') == std::string_view::npos ? ' ' : '\t';
        line.remove_prefix(next);
        if (line.empty() || line.starts_with(',') || line.starts_with(';')) {
            separator = line.empty() ? '\0' : line.front();
            line = trimmed(line.substr(line.empty() ? 0 : 1));
        }
        cells.push_back({text, separator});
    }
    return cells;
}

inline bool is_blank(char separator) { return separator == ' ' || separator == '\t'; }

/// Accepts 7.0 and 7.00 as 7, since a spreadsheet may format a cell so. Refuses 7.000, which may mean seven thousand.
inline std::optional<Vertex> vertex_in(std::string_view text) {
    for (const std::string_view zeros : {".0", ".00", ",0", ",00"}) {
        if (text.ends_with(zeros)) return parse_vertex(text.substr(0, text.size() - zeros.size()));
    }
    return parse_vertex(text);
}

/// Mixed separators are refused, since "1,000 2,000" would read as the edge from 1 to 0, and so would "1 000\t2 000".
inline std::optional<Edge> edge_in(const std::vector<Cell>& cells) {
    if (cells.size() < 2) return std::nullopt;
    const char first = cells[0].separator;
    const char second = cells[1].separator;
    const auto is_group = [&](std::size_t at) { return cells[at].text.size() == 3 && parse_vertex(cells[at].text); };
    const bool may_be_thousands =
        (first == ' ' && second == '\t' && is_group(1)) || (first == '\t' && second == ' ' && is_group(2));
    const bool is_uniform = cells.size() == 2 || first == second || (is_blank(first) && is_blank(second));
    const std::optional<Vertex> from = vertex_in(cells[0].text);
    const std::optional<Vertex> to = vertex_in(cells[1].text);
    return from && to && is_uniform && !may_be_thousands ? std::optional(Edge{*from, *to}) : std::nullopt;
}

/// Tells a row that begins with a spreadsheet's error, such as #N/A, #REF! or #NV, from a comment.
inline bool begins_with_error(const std::vector<Cell>& cells) {
    const std::string_view first = cells[0].text;
    if (first.size() < 2 || first[0] != '#' || (first[1] >= '0' && first[1] <= '9') ||
        std::ranges::any_of(first, [](char letter) { return letter >= 'a' && letter <= 'z'; }))
        return false;
    const bool is_marked = first.ends_with('!') || first.ends_with('?') || first.find('/') != std::string_view::npos;
    if (cells.size() == 1) return is_marked;
    if (cells[0].separator == ' ') return is_marked && (vertex_in(cells[1].text) || cells[1].text == first);
    return is_marked || vertex_in(cells[1].text) || cells[1].text == first;
}

/// Whether a header puts the edge's ends in other columns than the first two, as a column of row numbers does.
inline bool names_other_columns(const std::vector<Cell>& cells) {
    constexpr std::array<std::string_view, 6> ends = {"source", "target", "from", "to", "src", "dst"};
    const bool has_separators =
        std::ranges::any_of(cells, [](const Cell& cell) { return cell.separator != ' ' && cell.separator != 0; });
    std::size_t column = 0;
    bool begins_with_numbering = false;
    for (const Cell& cell : cells) {
        std::string name(cell.text);
        for (char& letter : name) letter = static_cast<char>(letter | 0x20);
        if (&cell == cells.data() && (cell.separator != ' ' || !has_separators))
            begins_with_numbering = name == "id" || name == "index" || name == "row" || name == "edge";
        const auto end = static_cast<std::size_t>(std::ranges::find(ends, name) - ends.begin());
        if (end < ends.size() && end % 2 != column) return true;
        if (cell.separator != ' ' || !has_separators) ++column;
    }
    return cells[0].text.empty() || (begins_with_numbering && column > 2);
}

/// Classifies a row that is not an edge. It is a fault if a number or a spreadsheet's error stands where a vertex
/// would, and otherwise a title or a header.
inline Row text_in(const std::vector<Cell>& cells) {
    const auto ends_column = [](const Cell& cell) { return cell.separator != ' '; };
    const auto last_of_first = std::find_if(cells.begin(), cells.end() - 1, ends_column);
    const auto is_data = [](const Cell& cell) {
        const std::size_t start = cell.text.find_first_of("0123456789#");
        return start != std::string_view::npos && start == cell.text.find_first_not_of("+-.");
    };
    const bool is_one_column =
        std::all_of(last_of_first + 1, cells.end(), [](const Cell& cell) { return cell.text.empty(); });
    const bool is_pair = last_of_first->separator == 0 && cells.size() == 2;
    if (is_data(cells[0]) || (is_pair && is_data(cells[1])) || (!is_one_column && is_data(last_of_first[1])))
        return {Row::Kind::fault};
    const bool may_be_names = last_of_first->separator == 0 && cells.size() <= 4 && cells.size() > 1;
    if (is_one_column && !may_be_names) return {Row::Kind::title};
    if (names_other_columns(cells))
        return {Row::Kind::fault, {}, "the first two columns must be an edge's source and its target"};
    if (is_one_column && !is_pair) return {Row::Kind::title};
    return {Row::Kind::header, {}, "a vertex is a whole number, and a header is one row, above the edges"};
}

/// Whether a row has nothing in one of its first two cells, if every tab ends a cell.
inline bool lacks_tabbed_cell(std::string_view line) {
    const std::size_t tab = line.find('\t');
    if (tab == std::string_view::npos) return false;
    const std::string_view rest = line.substr(tab + 1);
    return trimmed(line.substr(0, tab)).empty() || trimmed(rest.substr(0, rest.find('\t'))).empty();
}

/// Whether a header or a first edge shows a spreadsheet's table, and not columns that tabs only line up.
inline bool is_tabbed_table(std::string_view line) {
    return std::ranges::count(line, '\t') >= 2 && !lacks_tabbed_cell(line);
}

inline Row parse_row(std::string_view line) {
    const auto fault = [](std::string_view why) { return Row{Row::Kind::fault, {}, why}; };
    line = trimmed(line);
    if (line.find('\0') != std::string_view::npos) return fault("this is not text in UTF-8. Save it as CSV");
    if (line.find('\r') != std::string_view::npos) return fault("lines must end in LF or CR LF");
    if (line.starts_with("%%MatrixMarket")) return fault("this is a Matrix Market file, not an edge list");
    const std::optional<std::vector<Cell>> cells = cells_of(line);
    const bool is_comment = line.starts_with('#') || line.starts_with('%') || line.starts_with("\"#");
    if (!cells) return is_comment ? Row{Row::Kind::nothing} : fault("a quoted cell must end on its line");
    if (std::ranges::all_of(*cells, &std::string_view::empty, &Cell::text)) return {Row::Kind::nothing};
    if (begins_with_error(*cells)) return {Row::Kind::fault};
    if (is_comment) return {Row::Kind::nothing};
    const std::optional<Edge> edge = edge_in(*cells);
    return edge ? Row{Row::Kind::edge, *edge} : text_in(*cells);
}

}  // namespace bfs
