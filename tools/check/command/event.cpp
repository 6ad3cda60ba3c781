#include "tools/check/command/event.hpp"

#include "tools/json_text.hpp"
#include "utils/log.hpp"

#include <unistd.h>
#include <nlohmann/json.hpp>

namespace tenon::check {
namespace {

constexpr std::string_view marker = "@tenon-check ";

}  // namespace

std::optional<Event> Event::in(std::string_view line) {
    const std::size_t start = line.find(marker);
    if (start == std::string_view::npos) return std::nullopt;
    const auto pair = tools::parse_json(std::string(line.substr(start + marker.size())));
    if (!pair.is_array() || pair.size() != 2) return std::nullopt;
    return Event{pair[0].get<Kind>(), pair[1].get<std::string>()};
}

void Event::emit() const {
    const std::string pair = tools::json_line(tools::Json::array({kind, text}));
    utils::write_all(STDOUT_FILENO, std::string(marker) + pair + '\n');
}

}  // namespace tenon::check
