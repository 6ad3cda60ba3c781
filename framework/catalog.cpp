#include "framework/catalog.hpp"

#include "utils/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <stdexcept>

namespace tenon::framework {

namespace fs = std::filesystem;

Catalog::Catalog(std::vector<std::string> folders, params::Registry& registry) : folders_(std::move(folders)) {
    std::set<fs::path> seen;
    for (const std::string& folder : folders_) {
        std::error_code error;
        const fs::path real_folder = fs::canonical(folder, error);
        if (!error && !seen.insert(real_folder).second) continue;

        std::vector<fs::path> files;
        for (const fs::directory_entry& entry : fs::directory_iterator(fs::absolute(folder, error), error)) {
            const fs::path& file = entry.path();
            if (file.filename().native().starts_with("tenon_") && file.extension() == ".so") files.push_back(file);
        }
        if (error) {
            unreadable_folders_.push_back(
                fmt::format("cannot look for components in {}: {}.", utils::quote(folder), error.message()));
        }
        std::ranges::sort(files);
        for (const fs::path& file : files) load(file, registry);
    }
    std::ranges::sort(components_, {}, [](const auto& component) { return component->name(); });
}

void Catalog::load(const fs::path& file, params::Registry& registry) {
    const std::string stem = file.stem().native().substr(std::string_view("tenon_").size());
    const std::size_t cut = std::min(stem.find('_'), stem.size());
    Rejection rejection{stem.substr(0, cut), stem.substr(std::min(cut + 1, stem.size())), file, {}};

    const auto frameworks = all_frameworks();
    const auto framework =
        std::ranges::find_if(frameworks, [&](auto* one) { return rejection.framework == one->name; });
    if (framework == frameworks.end()) {
        rejection.reason = fmt::format("this Tenon has no framework {}", utils::quote(rejection.framework));
    } else if (const Component* earlier = find(**framework, rejection.name)) {
        rejection.reason = fmt::format("it is hidden by {}", earlier->file().native());
    } else {
        try {
            if (!params::is_valid_name(rejection.name)) {
                throw std::invalid_argument("a component's name has only lower-case letters, digits and underscores");
            }
            components_.push_back(std::make_unique<Component>(**framework, rejection.name, file, registry));
            return;
        } catch (const std::invalid_argument& error) {
            rejection.reason = error.what();
            warnings_.push_back(fmt::format("skipping {}: {}.", file.native(), rejection.reason));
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

void Catalog::join(JobServices& job) {
    for (const auto& component : components_) component->host().join(job);
}

}  // namespace tenon::framework
