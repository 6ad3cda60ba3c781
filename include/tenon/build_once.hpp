// A cache of built files, such as compiled kernels, that one rank fills for many. docs/staging.md describes its layout.
#pragma once

#include <tenon/detail/function_ref.hpp>
#include <tenon/error.hpp>
#include <tenon/export.hpp>
#include <tenon/team.hpp>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon {

/// A group is the ranks that see the same directory, and its lowest rank is its leader.
enum class BuildOn : std::uint8_t {
    root,    ///< rank 0 builds, and the other leaders receive the bytes
    node,    ///< every leader builds
    process  ///< every rank builds, so no two may share a directory
};

enum class BuildRole : std::uint8_t {
    builder,   ///< it runs the builder
    receiver,  ///< a leader that is sent the bytes, and writes them for its group
    waiter     ///< it uses its leader's file
};

struct BuildOptions {
    std::filesystem::path directory;  ///< created if it is missing; may differ between ranks
    std::string key;                  ///< any text of up to 16 MiB, and equal on all ranks
    BuildOn build_on = BuildOn::root;
};

/// Collective. Returns the role that this rank has in `build_once` if no cache has the key.
[[nodiscard]] TENON_API BuildRole build_role(const Team& team, const BuildOptions& options);

namespace detail {
TENON_API std::filesystem::path build_once(const Team& team, const BuildOptions& options,
                                           FunctionRef<void(const std::filesystem::path&)> builder);
}

/// Collective. Returns the absolute path of the finished file, which must not be changed. The file is not built if a
/// cache already has it.
///
/// `builder(output)` writes that file, and may use its folder for scratch. It fails by throwing, or by returning false
/// or an integer other than 0. It must check its own writes, and call no collective. If anything fails on any rank,
/// every rank throws StagingFailed.
template <std::invocable<const std::filesystem::path&> Builder>
std::filesystem::path build_once(const Team& team, const BuildOptions& options, Builder&& builder) {
    using Result = std::invoke_result_t<Builder&, const std::filesystem::path&>;
    static_assert(std::is_void_v<Result> || std::is_integral_v<Result>,
                  "a builder returns nothing, a bool or a status");
    auto checked = [&](const std::filesystem::path& output) {
        if constexpr (std::is_void_v<Result>) {
            builder(output);
        } else if constexpr (std::is_same_v<Result, bool>) {
            if (!builder(output)) throw Error("it has returned false");
        } else {
            if (const Result status = builder(output); status != 0)
                throw Error("it has returned " + std::to_string(status));
        }
    };
    return detail::build_once(team, options, detail::FunctionRef<void(const std::filesystem::path&)>(checked));
}

/// This machine's architecture, and a digest of its CPU's model and features.
[[nodiscard]] TENON_API std::string cpu_target();

struct BuildInputs {
    std::string source;            ///< the text itself, with whatever it includes that may change
    std::string compiler = "c++";  ///< a command, such as "ccache g++", which is asked for its --version
    std::vector<std::string> flags = {};
    std::string target = cpu_target();  ///< name one, such as "x86-64-v3", if the ranks' CPUs differ
};

/// Collective. A key that changes with any of the inputs. Only rank 0 runs the compiler; if it cannot, all throw
/// StagingFailed.
[[nodiscard]] TENON_API std::string build_key(const Team& team, const BuildInputs& inputs);

/// The same for this rank alone. It throws Error.
[[nodiscard]] TENON_API std::string build_key(const BuildInputs& inputs);

}  // namespace tenon
