// Option parsing that the subcommands share. CLI11 is slow to compile, so this folder has only headers, and only
// main.cpp includes them.
#pragma once

#include "mca_params/values.hpp"
#include "tools/check/simulator/cluster.hpp"
#include "tools/exit_status.hpp"
#include "tools/job_settings.hpp"
#include "tools/run/run.hpp"
#include "utils/text.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace tenon::tools {

using Words = std::vector<std::string>;

/// Formats a subcommand's --help. CLI11 never sees the operands, so the caller supplies the synopsis. The Bash
/// completion parses the option lines of this output.
class HelpFormatter : public CLI::Formatter {
public:
    explicit HelpFormatter(std::string synopsis) : synopsis_(std::move(synopsis)) {}

    std::string make_usage(const CLI::App* /*app*/, std::string /*name*/) const override {
        return "Usage: " + synopsis_ + '\n';
    }

    std::string make_option_opts(const CLI::Option* option) const override {
        return option->get_items_expected_min() == 0 ? "" : ' ' + option->get_type_name();
    }

    std::string make_option_desc(const CLI::Option* option) const override {
        std::string text = option->get_description();
        for (const CLI::Option* needed : option->get_needs()) text += ". Only with " + needed->get_name();
        return text;
    }

private:
    std::string synopsis_;
};

/// The parser of one subcommand.
class Command : public CLI::App {
public:
    Command(std::string synopsis, std::string summary) : CLI::App(std::move(summary)) {
        formatter(std::make_shared<HelpFormatter>(std::move(synopsis)));
    }
};

inline void add_setting_options(CLI::App& app, SettingOptions& options) {
    app.add_option("--mca", options.command_line.settings, "Set a parameter")
        ->type_name("NAME VALUE")
        ->allow_extra_args(false);
    app.add_option("--tune", options.command_line.tune_files, "Read a parameter file; a later one wins")
        ->type_name("FILE")
        ->allow_extra_args(false);
}

inline CLI::Option* add_count_option(CLI::App& app, const std::string& names, int& count, const std::string& help,
                                     int most = most_ranks) {
    const auto take = [&count, most, name = names.substr(0, names.find(','))](const std::string& text) {
        const std::int64_t number = params::parse_integer(text).value_or(0);
        if (number < 1 || number > most) {
            throw CLI::ValidationError(name, utils::quote(text) + " is not a number from 1 to " + std::to_string(most));
        }
        count = static_cast<int>(number);
    };
    return app.add_option_function<std::string>(names, take, help)->type_name("N");
}

inline CLI::Option* add_ranks_option(CLI::App& app, int& ranks, const std::string& help) {
    return add_count_option(app, "-n,--ranks,--np", ranks, help);
}

/// Adds the options that describe a hypothetical job. They are valid only together with the option `mode`.
inline void add_cluster_options(CLI::App& app, check::Cluster& cluster, CLI::Option* mode) {
    for (CLI::Option* option :
         {add_count_option(app, "--nodes", cluster.nodes, "The nodes that the ranks are spread over"),
          app.add_option("--transport", cluster.transport, "The transport, for rules that ask")->type_name("NAME"),
          app.add_flag("--crowded", cluster.is_oversubscribed, "The ranks outnumber their CPUs")}) {
        if (mode != nullptr) option->needs(mode);
    }
}

/// Accepts mpirun's spellings -np and -mca for --np and --mca.
inline std::string spelt_in_full(const std::string& word) {
    return word == "-np" || word == "-mca" ? '-' + word : word;
}

/// Parses the options at the front of `words`, and returns the remaining words unchanged. Returns nullopt if it has
/// printed the help.
inline std::optional<Words> parse_options(CLI::App& app, Words words) {
    std::size_t end = 0;
    while (end < words.size() && words[end].size() > 1 && words[end].starts_with('-') && words[end] != "--") {
        words[end] = spelt_in_full(words[end]);
        const CLI::Option* option = app.get_option_no_throw(words[end]);
        const bool may_hold_value = words[end].find('=') != std::string::npos || !words[end].starts_with("--");
        if (option == nullptr && !may_hold_value)
            throw CLI::ValidationError("There is no option " + utils::quote(words[end]));
        const std::size_t values = option == nullptr ? 0 : static_cast<std::size_t>(option->get_items_expected_min());
        if (end + values >= words.size()) throw CLI::ArgumentMismatch(words[end] + " needs " + option->get_type_name());
        if (words[end] == "--mca" && words[end + 1].find('=') != std::string::npos) {
            throw CLI::ArgumentMismatch("--mca takes NAME and VALUE as two words, with no =");
        }
        end += 1 + values;
    }
    const auto split = words.begin() + static_cast<std::ptrdiff_t>(end);
    Words rest(split + (split != words.end() && *split == "--" ? 1 : 0), words.end());
    try {
        app.parse(Words(std::make_reverse_iterator(split), words.rend()));
    } catch (const CLI::CallForHelp&) {
        std::cout << app.help();
        return std::nullopt;
    }
    return rest;
}

/// Like `parse_options`, but options and operands may be mixed. It is for subcommands that take no command to run.
inline std::optional<Words> parse_mixed(CLI::App& app, const Words& words) {
    Words options;
    Words others;
    for (auto word = words.begin(); word != words.end(); ++word) {
        if (*word == "--") {
            others.insert(others.end(), word + 1, words.end());
            break;
        }
        const bool is_option = word->size() > 1 && word->starts_with('-');
        (is_option ? options : others).push_back(*word);
        const CLI::Option* option = is_option ? app.get_option_no_throw(spelt_in_full(*word)) : nullptr;
        for (int left = option == nullptr ? 0 : option->get_items_expected_min(); left > 0 && word + 1 != words.end();
             --left)
            options.push_back(*++word);
    }
    return parse_options(app, options) ? std::optional(others) : std::nullopt;
}

/// With `may_be_zero`, a time of 0 means none, and `keep` is not called.
inline CLI::Option* add_time_option(CLI::App& app, const std::string& name,
                                    std::function<void(std::chrono::nanoseconds)> keep, const std::string& help,
                                    bool may_be_zero = false) {
    const auto take = [name, may_be_zero, keep = std::move(keep)](const std::string& text) {
        const std::optional<std::chrono::nanoseconds> time = params::parse_duration(text);
        if (may_be_zero && time && time->count() == 0) return;
        if (!time || time->count() <= 0 || *time > std::chrono::hours(100'000))
            throw CLI::ValidationError(name, utils::quote(text) + " is not a time above 0, such as 90s or 2h");
        keep(*time);
    };
    return app.add_option_function<std::string>(name, take, help)->type_name("TIME");
}

inline CLI::Option* add_size_option(CLI::App& app, const std::string& name, std::function<void(std::size_t)> keep,
                                    const std::string& help) {
    const auto take = [name, keep = std::move(keep)](const std::string& text) {
        const std::int64_t size = params::parse_size(text).value_or(-1);
        if (size < 0) throw CLI::ValidationError(name, utils::quote(text) + " is not a size, such as 4K or 10G");
        keep(static_cast<std::size_t>(size));
    };
    return app.add_option_function<std::string>(name, take, help)->type_name("SIZE");
}

}  // namespace tenon::tools
