#include "tools/run/job_spec.hpp"

#include "base/bootstrap/pmix_info.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace tenon::tools {
namespace {

std::string text_of(const char* text) { return text == nullptr ? "" : text; }

/// Applies a directive that sets or extends a variable. Returns false for any other directive.
bool change_variable(std::string_view key, const pmix_envar_t& change, utils::Environment& environment) {
    const std::string name = text_of(change.envar);
    const std::string value = text_of(change.value);
    const bool is_new = !environment.contains(name);
    if (name.empty() || std::ranges::count(std::array<std::string_view, 4>{PMIX_SET_ENVAR, PMIX_ADD_ENVAR,
                                                                           PMIX_PREPEND_ENVAR, PMIX_APPEND_ENVAR},
                                           key) == 0)
        return false;
    std::string& variable = environment[name];
    if (is_new || key == PMIX_SET_ENVAR) {
        variable = value;
    } else if (key == PMIX_PREPEND_ENVAR) {
        variable.insert(0, value + change.separator);
    } else if (key == PMIX_APPEND_ENVAR) {
        variable += change.separator + value;
    }
    return true;
}

bool is_always_done(std::string_view key) {
    return key == PMIX_FWD_STDOUT || key == PMIX_FWD_STDERR || key == PMIX_FWD_STDDIAG || key == PMIX_NOTIFY_COMPLETION;
}

}  // namespace

void JobSpec::apply(std::span<const pmix_info_t> directives) {
    for (const pmix_info_t& directive : directives) {
        const std::string_view key = directive.key;
        const pmix_value_t& value = directive.value;
        if (value.type == PMIX_ENVAR && change_variable(key, value.data.envar, environment)) continue;
        if (key == PMIX_UNSET_ENVAR && value.type == PMIX_STRING) {
            environment.erase(text_of(value.data.string));
        } else if (key == PMIX_WDIR && value.type == PMIX_STRING) {
            folder = text_of(value.data.string);
        } else if (key == PMIX_DEBUG_STOP_IN_INIT) {
            stops_in_init = value.type != PMIX_BOOL || value.data.flag;  // a list of ranks holds all of them
        } else if (key == PMIX_FWD_STDIN) {
            if (value.type != PMIX_BOOL || value.data.flag) input = {Input::From::tools};
        } else if ((directive.flags & PMIX_INFO_REQD) != 0 && !is_always_done(key)) {
            throw UsageError(fmt::format("a tool requires {}, which `tenon run` does not do", utils::quote(key)));
        }
    }
}

void JobSpec::apply(const pmix_app_t& program) {
    if (program.maxprocs < 1 || program.maxprocs > most_ranks)
        throw UsageError(fmt::format("a tool asks for {} ranks, and a job has 1 to {}", program.maxprocs, most_ranks));
    std::vector<std::string> command = {text_of(program.cmd)};
    for (char* const* word = program.argv; word != nullptr && word[0] != nullptr && word[1] != nullptr; ++word)
        command.emplace_back(word[1]);
    for (const auto& [name, value] : utils::read_environment(program.env)) environment[name] = value;
    if (program.cwd != nullptr) folder = program.cwd;
    apply({program.info, program.ninfo});
    programs = {{program.maxprocs, std::move(command)}};
}

}  // namespace tenon::tools
