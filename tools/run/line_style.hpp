// Formats the ranks' output for --tag-output, --timestamp-output and --xml.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::tools {

enum class Channel : std::uint8_t { output, errors, diagnostics };

struct Origin {
    int rank;  ///< -1 for diagnostics, which are the job's
    Channel channel;

    bool operator==(const Origin&) const = default;
};

struct LineStyle {
    bool tags = false;
    bool timestamps = false;
    bool xml = false;

    [[nodiscard]] bool is_plain() const { return !tags && !timestamps && !xml; }

    /// Formats `text`, of which only the last line may be unfinished. If `continues` is set, the first line continues
    /// one that has its prefix already.
    [[nodiscard]] std::string format(std::string_view text, Origin origin, bool continues,
                                     std::chrono::system_clock::time_point time) const;
};

/// Escapes text for XML. A byte that XML cannot hold becomes an element such as <byte value="27"/>.
std::string as_xml_text(std::string_view text);

inline constexpr std::string_view xml_opening = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<job>\n";
std::string xml_closing(int status, std::string_view message);

}  // namespace tenon::tools
