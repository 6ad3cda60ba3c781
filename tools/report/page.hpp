#pragma once

#include <string>
#include <string_view>

namespace tenon::tools {

/// The width of a page's text in pixels, and so of a chart's view box.
inline constexpr int page_width = 860;

/// A self-contained HTML page, with no scripts and no external resources. `title` and `headline` are plain text.
/// `style` is added to the CSS that all reports share, and `body` is HTML.
std::string html_page(std::string_view title, std::string_view headline, std::string_view style, std::string_view body);

/// A chart as wide as the page. `label` is plain text for screen readers, and `shapes` is SVG.
std::string html_chart(std::string_view label, double height, std::string_view shapes);

}  // namespace tenon::tools
