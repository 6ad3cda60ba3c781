// A subcommand's parser, and how its help looks.
#pragma once

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <memory>
#include <string>
#include <utility>

namespace tenon::tools {

/// CLI11 never sees the operands, so the synopsis is given. The Bash completion reads the lines of the options.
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

class Command : public CLI::App {
public:
    Command(std::string synopsis, std::string summary) : CLI::App(std::move(summary)) {
        formatter(std::make_shared<HelpFormatter>(std::move(synopsis)));
    }
};

}  // namespace tenon::tools
