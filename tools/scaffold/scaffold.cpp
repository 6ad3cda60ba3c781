#include "tools/scaffold/scaffold.hpp"

#include "base/config/installation.hpp"
#include "framework/framework.hpp"
#include "mca_params/declaration.hpp"
#include "mca_params/text_file.hpp"
#include "tools/exit_status.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <iostream>
#include <map>

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t longest_name = 64;

std::string fill_in(const std::string& template_name, const std::map<std::string, std::string>& blanks) {
    std::string text = params::read_file(base::find_installation().data / "templates" / template_name);
    for (const auto& [blank, value] : blanks) {
        for (std::size_t at = 0; (at = text.find(blank, at)) != std::string::npos;)
            text.replace(at, blank.size(), value);
    }
    return text;
}

}  // namespace

int scaffold(const ScaffoldOptions& options) {
    const std::string framework = framework::framework_named(options.framework).name;
    if (!params::is_valid_name(options.name) || options.name.size() > longest_name) {
        throw UsageError(
            fmt::format("{} is no name for a component: use up to {} lower-case letters, digits and underscores",
                        utils::quote(options.name), longest_name));
    }
    const std::string module = fmt::format("tenon_{}_{}", framework, options.name);
    for (const framework::ModuleLocation& built_in : base::built_in_modules()) {
        if (built_in.name == module)
            throw UsageError(fmt::format("{} is built in, and would hide yours. Choose another name", module));
    }
    std::error_code error;
    if (const fs::path taken = base::find_installation().components / (module + ".so"); fs::exists(taken, error))
        throw UsageError(
            fmt::format("{} is installed, and `make install` would replace it. Choose another name", taken.native()));
    if (options.folder.empty()) throw UsageError("the folder has no name");
    const std::string extension = options.is_cxx ? ".cpp" : ".c";
    const std::map<std::string, std::string> blanks = {{"@FRAMEWORK@", framework},
                                                       {"@NAME@", options.name},
                                                       {"@SOURCE@", options.name + extension},
                                                       {"@COMPILER@", options.is_cxx ? "CXX" : "CC"},
                                                       {"@FLAGS@", options.is_cxx ? "CXXFLAGS" : "CFLAGS"},
                                                       {"@STANDARD@", options.is_cxx ? "c++20" : "c11"}};
    const std::string source_template = framework + (options.is_wrapper ? "_wrapper" : "") + extension;
    std::map<fs::path, std::string> files = {
        {options.folder / (options.name + extension), fill_in(source_template, blanks)},
        {options.folder / "Makefile", fill_in("Makefile.template", blanks)}};

    for (const auto& [file, text] : files) {
        if (fs::exists(fs::symlink_status(file, error)))
            throw UsageError(fmt::format("{} exists already. Name another folder", utils::quote(file.native())));
    }
    // A new repository often has these two already.
    for (const fs::path file : {"LICENSE", "README.md"}) {
        if (!fs::exists(fs::symlink_status(options.folder / file, error)))
            files.emplace(options.folder / file, fill_in(file.stem().native() + ".template", blanks));
    }
    if (fs::create_directories(options.folder, error))
        fs::permissions(options.folder, fs::perms::others_write, fs::perm_options::remove, error);
    if (error) throw Error(fmt::format("cannot make {}: {}", utils::quote(options.folder.native()), error.message()));
    for (const auto& [file, text] : files) {
        utils::replace_file(file, text);
        std::cout << "wrote " << file.native() << '\n';
    }
    if ((fs::status(options.folder).permissions() & fs::perms::others_write) != fs::perms::none)
        utils::report("any user may write to that folder, so Tenon will load no module from it.");
    std::cout << "In that folder, `make` builds the module, `make check` checks it, and `make install` installs it.\n";
    return success;
}

}  // namespace tenon::tools
