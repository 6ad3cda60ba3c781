#include "tools/json_text.hpp"

#include <nlohmann/json.hpp>

namespace tenon::tools {

Json parse_json(const std::string& text, std::optional<int> deepest) {
    Json::parser_callback_t is_kept;
    if (deepest) is_kept = [&](int depth, Json::parse_event_t, Json&) { return depth <= *deepest; };
    return Json::parse(text, is_kept, false);
}

std::string json_line(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

std::string json_page(const Json& value) { return value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace tenon::tools
