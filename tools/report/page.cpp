#include "tools/report/page.hpp"

#include "tools/report/escape.hpp"

#include <fmt/core.h>

namespace tenon::tools {
namespace {

// Blocks clip their content, because a pile of combining marks would otherwise cover the lines around it.
constexpr const char* shared_style = R"(
:root { color-scheme: light dark; --a: #2b74c2; --b: #d6731d; --bad: #d6336c; --faint: #8885 }
body { font: 15px/1.45 system-ui, sans-serif; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h1 { font-size: 1.45em } h2 { font-size: 1.1em; margin: 1.4em 0 .2em } p { margin: .25em 0 } h1, p, td { overflow: hidden }
svg { width: 100% } text { font-size: 12px; fill: currentColor } .grid { stroke: var(--faint) }
.bad { fill: var(--bad); color: var(--bad) } summary { cursor: pointer }
table { border-collapse: collapse } th { overflow-wrap: normal }
td, th { padding: .1em .9em .1em 0; text-align: left; vertical-align: top; border-bottom: 1px solid var(--faint) }
)";

}  // namespace

std::string html_page(std::string_view title, std::string_view headline, std::string_view style,
                      std::string_view body) {
    return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{}</title><style>{}body {{ max-width: {}px }}{}</style>
<h1>{}</h1>
{}</html>
)",
                       in_html(title), shared_style, page_width, style, in_html(headline), body);
}

std::string html_chart(std::string_view label, double height, std::string_view shapes) {
    return fmt::format("<svg viewBox=\"0 0 {} {}\" role=\"img\" aria-label=\"{}\">{}</svg>\n", page_width, height,
                       in_html(label), shapes);
}

}  // namespace tenon::tools
