#include "tools/ab/html_report.hpp"

#include "tools/ab/groups.hpp"
#include "tools/report/axis.hpp"
#include "tools/report/escape.hpp"
#include "tools/report/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tenon::tools {
namespace {

constexpr std::size_t most_marks = 2000;
constexpr std::size_t most_intervals = 40;
constexpr std::size_t most_rows = 400;
constexpr std::size_t most_groups_plotted = 10;
constexpr std::size_t most_groups_charted = 100;
constexpr std::size_t longest_name = 28;
constexpr std::size_t longest_headline = 160;  // the lines below it have the settings in full

constexpr Axis::Range plot_across = {70, 850};
constexpr Axis::Range plot_up = {220, 10};

constexpr const char* ab_style = R"(
.a { fill: var(--a); color: var(--a) } .b { fill: var(--b); color: var(--b) }
.pair { fill: #888; color: #888 } .band { fill: #3a9d5d44 } .margin { fill: #8883 } .level { stroke: currentColor }
.label { paint-order: stroke; stroke: Canvas; stroke-width: 4px }
td:not(:last-child) { white-space: nowrap }
)";

/// The range of values that a plot shows. It leaves out the most extreme hundredth of `logs`.
Axis::Range range_to_show(std::vector<double> logs) {
    std::erase_if(logs, [](double log) { return !std::isfinite(log); });
    std::ranges::sort(logs);
    if (logs.empty()) logs.push_back(0);
    const double low = logs[logs.size() / 200];
    const double high = logs[logs.size() - 1 - logs.size() / 200];
    const double room = std::max(0.1 * (high - low), 0.005);
    return {std::exp(low - room), std::exp(high + room)};
}

/// An SVG plot. The x axis counts from 1 to `count`, and the y axis is logarithmic: callers pass logarithms. Points out
/// of range are drawn on the edge.
class Plot {
public:
    Plot(std::size_t count, std::vector<double> logs, const char* along)
        : count_(count),
          x_(Axis::linear({0.5, static_cast<double>(count) + 0.5}, plot_across, 1)),
          y_(Axis::logarithmic(range_to_show(std::move(logs)), plot_up)),
          svg_(y_.draw_vertical(plot_across) + x_.draw_horizontal({plot_up.last, plot_up.first}) +
               fmt::format(R"(<text x="460" y="255" text-anchor="middle">{}</text>)", along)) {}

    [[nodiscard]] double x(std::size_t number) const { return x_.position(static_cast<double>(number)); }
    [[nodiscard]] double y(double log) const { return y_.position(std::exp(log)); }

    void add(const std::string& shape) { svg_ += shape + '\n'; }

    void mark(std::size_t number, double log, const char* style, const std::string& title) {
        if (count_ > most_marks && number / 2 % (count_ / most_marks + 1) != 0) return;
        if (!std::isfinite(log))
            return add(fmt::format(
                R"(<text class="bad" x="{:.1f}" y="{:.1f}" text-anchor="middle">&#10006;<title>{}</title></text>)",
                x(number), y(log) + 4, in_html(title)));
        add(fmt::format(R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", style,
                        x(number), y(log), count_ > 300 ? 1.5 : 3.5, in_html(title)));
    }

    [[nodiscard]] std::string svg(const char* label) const { return html_chart(label, 260, svg_); }

private:
    std::size_t count_;
    Axis x_;
    Axis y_;
    std::string svg_;
};

std::string plot_trials(const Comparison& comparison) {
    std::vector<const Trial*> trials;
    std::vector<double> logs;
    for (const Trial& trial : comparison.trials) {
        if (trial.pair == 0) continue;
        trials.push_back(&trial);
        logs.push_back(trial.is_ok()                             ? std::log(trial.value)
                       : comparison.measurement.higher_is_better ? -HUGE_VAL
                                                                 : HUGE_VAL);
    }
    Plot plot(trials.size(), logs, "trial");
    for (std::size_t index = 0; index < trials.size(); ++index) {
        const Trial& trial = *trials[index];
        const char* const side = base::side_names.at(trial.side);
        plot.mark(index + 1, logs[index], side,
                  fmt::format("{}: {}", side, trial.is_ok() ? fmt::format("{:.6g}", trial.value) : trial.detail));
    }
    return plot.svg("The value of each trial");
}

std::string plot_interval(const Findings& findings) {
    const std::span<const double> ratios = findings.log_ratios;
    const double margin = std::log1p(findings.margin);
    std::vector<double> shown(ratios.begin(), ratios.end());
    shown.insert(shown.end(), shown.size() / 100 + 1, margin);
    shown.insert(shown.end(), shown.size() / 100 + 1, -margin);
    Plot plot(ratios.size(), shown, "pair");

    // Only some intervals are drawn, because computing one takes many passes over its pairs.
    const std::size_t step =
        ratios.size() / (ratios.size() > 10 * most_marks ? most_intervals / 8 : most_intervals) + 1;
    std::string upper;
    std::string lower;
    for (std::size_t left = ratios.size(); left >= utils::PairedTest::fewest_pairs; left -= std::min(step, left)) {
        const utils::Estimate then = utils::estimate(ratios.first(left), findings.groups);
        upper += fmt::format("{:.1f},{:.1f} ", plot.x(left), plot.y(then.most));
        lower.insert(0, fmt::format("{:.1f},{:.1f} ", plot.x(left), plot.y(then.least)));
    }
    plot.add(fmt::format(R"(<rect class="margin" x="70" y="{:.1f}" width="780" height="{:.1f}"/>)", plot.y(margin),
                         plot.y(-margin) - plot.y(margin)));
    plot.add(fmt::format(R"(<polygon class="band" points="{}{}"/><path class="level" d="M70 {:.1f}H850"/>)", upper,
                         lower, plot.y(0)));
    if (!ratios.empty()) {
        plot.add(fmt::format(R"(<path stroke="#3a9d5d" stroke-width="4" d="M{:.1f} {:.1f}V{:.1f}"/>)",
                             plot.x(ratios.size()), plot.y(std::log(findings.ratio.least)),
                             plot.y(std::log(findings.ratio.most))));
    }
    for (std::size_t index = 0; index < ratios.size(); ++index)
        plot.mark(
            index + 1, ratios[index], "pair",
            std::isfinite(ratios[index]) ? fmt::format("{:.4g}", std::exp(ratios[index])) : "one side has failed");
    return plot.svg("The ratio in each pair, and its confidence interval");
}

std::string list_trials(const Comparison& comparison) {
    std::string rows = "<tr><th>Pair<th>Side<th>Value<th>Selected, or what went wrong\n";
    for (const Trial& trial : std::span(comparison.trials).last(std::min(most_rows, comparison.trials.size()))) {
        rows += fmt::format(R"(<tr><td>{0}<td class="{1}">{1}<td{2}>{3}<td>{4})"
                            "\n",
                            trial.pair == 0 ? "warm&#8209;up" : std::to_string(trial.pair),
                            base::side_names.at(trial.side), trial.is_ok() ? "" : R"( class="bad")",
                            trial.is_ok() ? fmt::format("{:.6g}", trial.value) : name_of(trial.status),
                            in_html(trial.is_ok() ? trial.selected : trial.detail));
    }
    return fmt::format("<details><summary>{} trials</summary><table>{}</table></details>",
                       comparison.trials.size() > most_rows ? fmt::format("The last {}", most_rows) : "All", rows);
}

std::string list_findings(const Findings& findings) {
    std::string summary;
    for (const std::string& line : findings.lines()) {
        const std::size_t colon = line.find(':');
        const char* const style = line.starts_with("A:")        ? "a"
                                  : line.starts_with("B:")      ? "b"
                                  : line.starts_with("warning") ? "bad"
                                                                : "";
        summary += fmt::format("<p><b class=\"{}\">{}</b>{}</p>\n", style, in_html(line.substr(0, colon)),
                               in_html(line.substr(colon)));
    }
    return summary;
}

std::string plot_findings(const Findings& findings) {
    return fmt::format(
        R"(<h2>Trials</h2><p>Of <b class="a">A</b> and <b class="b">B</b>, in the order in which they ran. A cross has failed or timed out.</p>
{}
<h2>B / A</h2><p>Each pair's ratio, and in green the interval as it narrowed. The line is at 1, and grey is the margin of no difference.</p>
{}
{}
)",
        plot_trials(findings.comparison), plot_interval(findings), list_trials(findings.comparison));
}

/// Long names are cut, so that the shape that tells two groups apart stays in view.
std::string label_of(const Findings& group) {
    const std::set<params::JobFacts> jobs = group.comparison.jobs_of(0);
    if (jobs.empty()) return shortened(describe_command(group.comparison.measurement.command), 3 * longest_name);
    params::JobFacts job = *jobs.begin();
    for (std::optional<std::string>* name : {&job.program, &job.partition, &job.transport}) {
        if (*name) *name = shortened(**name, longest_name);
    }
    return job.as_condition();
}

/// A forest plot: one row for each group, with its ratio and its interval.
std::string plot_groups(std::span<const Findings> groups) {
    constexpr double row_height = 34;
    std::vector<double> logs = {-std::log1p(groups.front().margin), std::log1p(groups.front().margin)};
    for (const Findings& group : groups) {
        logs.push_back(std::log(group.ratio.median));
        if (group.verdict != utils::Verdict::inconclusive)
            logs.insert(logs.end(), {std::log(group.ratio.least), std::log(group.ratio.most)});
    }
    const double bottom = row_height * static_cast<double>(groups.size());
    const Axis axis = Axis::logarithmic(range_to_show(logs), {20, 840});
    std::string svg = axis.draw_horizontal({0, bottom}) +
                      fmt::format(R"(<path class="level" d="M{:.1f} 0V{}"/>)", axis.position(1), bottom);
    for (double y = row_height - 8; const Findings& group : groups) {
        svg += fmt::format(
            R"(<text class="label" x="20" y="{}">{}</text><g class="{}"><title>{}</title>)"
            R"(<path class="level" stroke-width="2" d="M{:.1f} {}H{:.1f}"/><circle cx="{:.1f}" cy="{}" r="4"/></g>)",
            y - 10, in_html(label_of(group)), group.has_winner() ? name_of(group.verdict) : "pair",
            in_html(group.headline()), axis.position(group.ratio.least), y, axis.position(group.ratio.most),
            axis.position(group.ratio.median), y);
        y += row_height;
    }
    return html_chart("The ratio B / A in each group, and its confidence interval", bottom + 24, svg);
}

std::string list_groups(std::span<const Findings> groups) {
    std::string body = fmt::format(
        R"(<h2>B / A</h2><p>The ratio and its interval, for {}. The colour shows whether <b class="a">A</b> or <b class="b">B</b> wins.</p>)",
        groups.size() > most_groups_charted ? fmt::format("the first {} groups", most_groups_charted) : "each group");
    body += plot_groups(groups.first(std::min(groups.size(), most_groups_charted))) + "<h2>Groups</h2>\n";
    for (std::size_t index = 0; const Findings& group : groups) {
        body += fmt::format("<details><summary>{}: {}</summary>{}{}</details>\n", name_of(group.verdict),
                            in_html(label_of(group)), list_findings(group),
                            index++ < most_groups_plotted ? plot_findings(group) : "");
    }
    return body;
}

}  // namespace

std::string html_report(std::span<const Findings> groups) {
    const Findings& first = groups.front();
    const bool is_one = groups.size() == 1;
    std::string headline = is_one ? first.headline() : summary_of(groups);
    headline[0] = static_cast<char>(std::toupper(headline[0]));
    return html_page(fmt::format("tenon ab: {}", is_one ? name_of(first.verdict) : "groups"),
                     shortened(headline, longest_headline), ab_style,
                     is_one ? list_findings(first) + plot_findings(first) : list_groups(groups));
}

}  // namespace tenon::tools
