#include "tools/check/cases/scope.hpp"

#include "tools/check/command/event.hpp"

#include <set>

namespace tenon::check {

std::vector<std::size_t> Scope::counts_up_to(std::size_t largest, std::size_t unit) const {
    std::vector<std::size_t> edges = limits;
    for (std::size_t power = 1; power != 0 && power <= largest; power *= 2) edges.push_back(power);
    std::set<std::size_t> counts;
    for (const std::size_t edge : edges) {
        if (edge != 0 && edge <= largest) counts.insert({(edge - 1) / unit, edge / unit, edge / unit + 1});
    }
    counts.erase(0);
    return {counts.begin(), counts.end()};
}

void Scope::trying(const std::string& step) const {
    if (is_followed) Event{Event::trying, step}.emit();
}

void Scope::not_covered(const std::string& what) const {
    if (is_followed) Event{Event::not_covered, what}.emit();
}

}  // namespace tenon::check
