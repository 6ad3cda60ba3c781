#include "base/coll/call.hpp"

#include "base/p2p/tag_request.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace tenon::base {
namespace {

const char* name_of_reduction(detail::Reduction reduction) {
    constexpr std::array in_plugin_abi = {"its own operation", "sum",    "product", "min", "max",
                                          "bit_and",           "bit_or", "bit_xor"};
    constexpr std::array others = {"logical_and", "logical_or", "logical_xor", "minloc", "maxloc"};
    constexpr auto first_other = static_cast<std::size_t>(detail::Reduction::logical_and);
    const auto index = static_cast<std::size_t>(reduction);
    return index < first_other ? in_plugin_abi.at(index) : others.at(index - first_other);
}

}  // namespace

std::string Call::describe() const {
    const std::string_view called = name.text;
    std::string text = name.text;
    const bool is_mpi_call = called.starts_with("MPI_");
    if (is_mpi_call && reduction == detail::Reduction::absent) {
        if (count != 0) text += fmt::format(" of {} bytes", count);
    } else if (element.size != 0) {
        const std::string amount = count == 0 && digest != 0 ? "" : fmt::format("{} ", count);
        text += fmt::format(" of {}{}elements of {} bytes", amount, adjective_of(element.kind), element.size);
    } else if (count != 0) {
        text += fmt::format(" of object {}", count);
    }
    if (reduction != detail::Reduction::absent) text += fmt::format(" with {}", name_of_reduction(reduction));
    if (root != rootless) {
        const bool is_source = called.starts_with("broadcast") || called.starts_with("scatter") ||
                               called == "MPI_Bcast" || called == "MPI_Scatter";
        text += fmt::format(" {} rank {}", is_source ? "from" : "to", root);
    }
    if (digest > own_counts) {
        text += fmt::format(" with a {} whose hash is {:08x}", called.ends_with("_object") ? "type" : "list",
                            (digest ^ digest >> 32) & 0xffffffffU);
    }
    return text;
}

}  // namespace tenon::base
