#include "framework/catalog.hpp"

#include "utils/errno_text.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

namespace tenon::framework {

namespace fs = std::filesystem;

namespace {

constexpr std::string_view module_prefix = "tenon_";
constexpr std::string_view library_prefix = "libtenon_";  // what CMake makes of a module's name by default

bool is_folder_of_a_major(const std::string& name) {
    return name.size() > 3 && name.starts_with("abi") && name.find_first_not_of("0123456789", 3) == std::string::npos;
}

bool is_module(const fs::path& file, std::string_view prefix) {
    return file.filename().native().starts_with(prefix) && file.extension() == ".so";
}

}  // namespace

Catalog::Catalog(Sources sources, params::Registry& registry) : folders_(std::move(sources.folders)) {
    for (const std::string& folder : folders_) search(folder, registry);
    for (const ModuleLocation& location : sources.built_in) load(location, registry);
    if (!sources.installed.empty()) {
        folders_.push_back(sources.installed);
        // A program with components of its own may run where Tenon is not installed.
        std::error_code error;
        if (sources.built_in.empty() || fs::exists(sources.installed, error) || error)
            search(folders_.back(), registry);
    }
    std::ranges::sort(components_, {}, [](const auto& component) { return component->name(); });
    for (const Rejection& rejection : rejections_) {
        if (deserves_warning(rejection))
            warnings_.push_back(fmt::format("skipping {}: {}.", rejection.location.describe(), rejection.reason));
    }
}

void Catalog::search(const std::string& folder, params::Registry& registry) {
    std::error_code error;
    const fs::path real_folder = fs::canonical(folder, error);
    if (!error && !searched_.insert(real_folder).second) return;

    std::set<fs::path> files;
    std::set<fs::path> misnamed;
    std::set<fs::path> subfolders;
    for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(folder, error), error)) {
        const fs::path& path = entry.path();
        if (is_module(path, module_prefix)) files.insert(path);
        if (is_module(path, library_prefix)) misnamed.insert(path);
        if (is_folder_of_a_major(path.filename())) subfolders.insert(path);
    }
    if (utils::is_shortage(error.value()))
        throw Error(fmt::format("cannot look for components in {}: {}", utils::quote(folder),
                                utils::errno_text(error.value())));
    if (error) {
        unreadable_folders_.push_back(
            fmt::format("cannot look for components in {}: {}.", utils::quote(folder), error.message()));
    }
    for (const fs::path& file : files) load({file}, registry);
    // Misnamed files are tried last. A correctly named copy then hides them, and they cause no warning.
    for (const fs::path& file : misnamed) load({file}, registry);
    const bool is_open = (fs::status(real_folder, error).permissions() & fs::perms::others_write) != fs::perms::none;
    for (const fs::path& subfolder : subfolders) {
        if (!is_open) {
            search(subfolder, registry);
            continue;
        }
        warnings_.push_back(fmt::format("skipping {}: any user may write to {}. Move it, or use chmod o-w.",
                                        subfolder.native(), real_folder.native()));
    }
}

// A module of another ABI major causes no warning if a usable module has the same name: a site may install both.
bool Catalog::deserves_warning(const Rejection& rejection) const {
    if (rejection.kind != Rejection::Kind::other_major) return rejection.kind == Rejection::Kind::broken;
    return std::ranges::none_of(components_, [&](const auto& component) {
        return component->framework().name == rejection.framework && component->name() == rejection.name;
    });
}

void Catalog::load(const ModuleLocation& location, params::Registry& registry) {
    const bool is_misnamed = location.name.starts_with(library_prefix);
    const std::string stem = location.name.substr((is_misnamed ? library_prefix : module_prefix).size());
    const std::size_t cut = std::min(stem.find('_'), stem.size());
    Rejection rejection{stem.substr(0, cut), stem.substr(std::min(cut + 1, stem.size())), location};

    const auto frameworks = all_frameworks();
    const auto framework =
        std::ranges::find_if(frameworks, [&](auto* one) { return rejection.framework == one->name; });
    if (framework == frameworks.end()) {
        rejection.reason = fmt::format("this Tenon has no framework {}", utils::quote(rejection.framework));
        rejection.kind = Rejection::Kind::unknown_framework;
    } else if (const Component* earlier = find(**framework, rejection.name)) {
        rejection.reason = fmt::format("it is hidden by {}", earlier->location().describe());
        rejection.kind = Rejection::Kind::hidden;
    } else if (is_misnamed) {
        rejection.reason =
            fmt::format("a module's name has no 'lib'. Rename it to {}{}.so; in CMake, set its PREFIX to \"\"",
                        module_prefix, stem);
    } else {
        try {
            if (!params::is_valid_name(rejection.name)) {
                throw std::invalid_argument("a component's name has only lower-case letters, digits and underscores");
            }
            components_.push_back(std::make_unique<Component>(**framework, rejection.name, location, registry));
            return;
        } catch (const OtherMajor& error) {
            rejection.reason = error.what();
            rejection.kind = Rejection::Kind::other_major;
        } catch (const std::invalid_argument& error) {
            rejection.reason = error.what();
        }
    }
    rejections_.push_back(std::move(rejection));
}

std::vector<Component*> Catalog::components(const Framework& framework) const {
    std::vector<Component*> found;
    for (const auto& component : components_) {
        if (&component->framework() == &framework) found.push_back(component.get());
    }
    return found;
}

std::vector<std::string> Catalog::names(const Framework& framework) const {
    std::vector<std::string> found;
    for (const Component* component : components(framework)) found.push_back(component->name());
    return found;
}

Component* Catalog::find(const Framework& framework, const std::string& name) const {
    const std::vector<Component*> candidates = components(framework);
    const auto found = std::ranges::find(candidates, name, &Component::name);
    return found == candidates.end() ? nullptr : *found;
}

void Catalog::join(JobServices& job, bool is_metered) {
    for (const auto& component : components_) {
        component->host().join(job);
        if (is_metered) component->start_metering();
    }
    if (is_metered) runtime_meter_ = std::make_unique<Meter>();
}

}  // namespace tenon::framework
