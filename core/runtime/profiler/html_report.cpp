// One page that loads nothing and runs no script.
#include <algorithm>
#include <functional>
#include <map>

#include "runtime/profiler/reports.hpp"
#include "runtime/profiler/wording.hpp"

namespace hr {
namespace {

constexpr int kColors = 7;  // Slower kinds come first, and the rest share the last color.

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #1c2430; --soft: #5d6877; --line: #e2e6ec; --card: #f4f6f9;
        background: #fff }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #9aa5b4; --line: #2b333f; --card: #1b212b; background: #11151c }
}
.c0 { --color: #2f7ed8 } .c1 { --color: #e8882b } .c2 { --color: #2fa37c } .c3 { --color: #b665c4 }
.c4 { --color: #d9534f } .c5 { --color: #c2ad2e } .c6 { --color: #8a94a3 }
body { max-width: 82rem; margin: 0 auto; padding: 2rem 1.5rem; color: var(--ink);
       font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 1.7rem; overflow-wrap: anywhere }
h2 { margin: 2.2rem 0 .6rem; font-size: 1.1rem }
p, small, th, dt, label { color: var(--soft) }
p { margin: .3rem 0 .8rem; overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(10rem, 1fr)); gap: .7rem }
dl div { padding: .7rem 1rem; border-radius: 8px; background: var(--card) }
dd { margin: 0; font-size: 1.45rem; font-weight: 600 }
.scroll { margin-top: .3rem; overflow-x: auto }
table { display: grid; grid-template-columns: repeat(var(--columns), auto) minmax(9rem, 1fr) }
thead, tbody { display: contents }
tr { display: grid; grid-column: 1 / -1; grid-template-columns: subgrid; align-items: center;
     border-bottom: 1px solid var(--line) }
tbody tr:hover { background: var(--card) }
#slowest:checked ~ .scroll tbody tr { order: var(--rank) }
th, td { padding: .3rem .6rem; text-align: right; white-space: nowrap }
th { font-weight: 500 }
.text { text-align: left }
.name { width: max-content; min-width: min-content; max-width: 22rem; text-align: left;
        white-space: normal }
small { display: block }
.bar { display: flex; height: .8rem }
.bar i, .key { background: var(--color) }
.bar .backward { opacity: .45 }
.whole { height: 1.5rem; gap: 1px; margin-bottom: .6rem; border-radius: 6px; overflow: hidden }
.key { display: inline-block; width: .7rem; height: .7rem; margin-right: .4rem; border-radius: 2px }
</style>
)";

// A browser breaks lines only at spaces and hyphens. A long name may also break between its parts.
std::string breakable(std::string_view name) {
  constexpr size_t kLongestWhole = 32;
  if (name.size() <= kLongestWhole) return escape_html(name);
  std::string html;
  for (const char character : escape_html(name)) {
    html += character;
    if (character == '/' || character == '.') html += "<wbr>";
  }
  return html;
}

std::string color(int64_t index) { return concat("c", std::min<int64_t>(index, kColors - 1)); }

std::string key(int64_t index) { return concat("<i class='key ", color(index), "'></i>"); }

std::string segment(std::string_view classes, double fraction) {
  return concat("<i class='", classes, "' style='width:", fixed(100 * fraction, 2), "%'></i>");
}

std::string bar_cell(const std::string& segments) {
  return concat("<td><div class='bar'>", segments, "</div></td></tr>\n");
}

// The last column is that of the bars. `texts` and `numbers` are markup.
std::string begin_table(const std::vector<std::string>& texts,
                        const std::vector<std::string>& numbers) {
  std::string html =
      concat("<div class='scroll'><table style='--columns:", texts.size() + numbers.size(),
             "'><thead><tr>");
  for (const std::string& text : texts) html += concat("<th class='text'>", text, "</th>");
  for (const std::string& number : numbers) html += concat("<th>", number, "</th>");
  return html + "<th></th></tr></thead><tbody>\n";
}

constexpr const char* kEndTable = "</tbody></table></div>\n";

std::string cell(std::string_view text) { return concat("<td>", escape_html(text), "</td>"); }
std::string text_cell(std::string_view text) {
  return concat("<td class='text'>", escape_html(text), "</td>");
}

std::vector<std::string> with_cost_headings(const Profile& profile, std::string first) {
  std::vector<std::string> headings = {std::move(first), "Parameters", "GFLOP/s", "Forward ms"};
  if (profile.backward) headings.emplace_back("Backward ms");
  headings.emplace_back("Share");
  return headings;
}

std::string cost_cells(const Profile& profile, const Cost& cost) {
  return concat(cell(wording::parameters(cost.parameters)), cell(wording::gflops(cost)),
                cell(wording::milliseconds(profile, cost.forward_seconds)),
                profile.backward ? cell(wording::milliseconds(profile, cost.backward_seconds)) : "",
                cell(wording::percent(profile.share(cost))));
}

std::string cost_bar(const Cost& cost, int64_t kind, double longest) {
  return bar_cell(segment(color(kind), cost.forward_seconds / longest) +
                  segment(color(kind) + " backward", cost.backward_seconds / longest));
}

std::string figures(const Profile& profile) {
  const auto figure = [](std::string_view name, const std::string& value) {
    return concat("<div><dt>", name, "</dt><dd>", value, "</dd></div>");
  };
  const auto time = [](double seconds) {
    return fixed(1000 * seconds, seconds < 0.01 ? 3 : 1) + " ms";
  };
  return concat("<dl>", figure("Total, without timers", time(profile.total_seconds)),
                figure("Sum of the layers", time(profile.sum.seconds())),
                figure("GFLOP/s", fixed(profile.sum.gflops(), 1)),
                figure("Parameters", with_commas(profile.sum.parameters)),
                figure("Memory of a call", as_bytes(profile.memory_bytes)), "</dl>\n");
}

std::string kinds(const Profile& profile) {
  std::string whole;
  std::string rows;
  const double longest = wording::longest_seconds(profile.kinds);
  for (int64_t index = 0; const Subtotal& kind : profile.kinds) {
    whole += segment(color(index), profile.share(kind));
    rows += concat("<tr><td class='text'>", key(index), kind.name, "</td>",
                   cell(concat(kind.layer_count)), cost_cells(profile, kind),
                   cost_bar(kind, index, longest));
    ++index;
  }
  return concat("<h2>Kinds of layer</h2><div class='bar whole'>", whole, "</div>\n",
                begin_table({"Kind"}, with_cost_headings(profile, "Layers")), rows, kEndTable);
}

// Under a convolution's op: "3x3, stride 2, 32 groups".
std::string op_cell(const LayerProfile& layer) {
  if (layer.groups == 0) return text_cell(wording::op(layer));
  return concat("<td class='text'>", escape_html(wording::op(layer)), "<small>",
                wording::kernel_size(layer), ", stride ", wording::stride(layer),
                layer.groups > 1 ? concat(", ", layer.groups, " groups") : "", "</small></td>");
}

// A block's bar is cut by the kinds of its layers.
std::string blocks(const Profile& profile) {
  if (profile.blocks.empty()) return {};
  std::map<std::pair<std::string_view, std::string_view>, double> seconds;  // By block and kind.
  for (const LayerProfile& layer : profile.layers) {
    seconds[{layer.block, layer.kind}] += layer.seconds();
  }
  const double longest = wording::longest_seconds(profile.blocks);
  std::string html =
      "<h2>Blocks</h2>" + begin_table({"Block"}, with_cost_headings(profile, "Layers"));
  for (const Subtotal& block : profile.blocks) {
    std::string segments;
    for (int64_t index = 0; const Subtotal& kind : profile.kinds) {
      segments += segment(color(index++), seconds[{block.name, kind.name}] / longest);
    }
    html += concat("<tr><td class='name'>", breakable(wording::name_of(block)), "</td>",
                   cell(concat(block.layer_count)), cost_cells(profile, block), bar_cell(segments));
  }
  return html + kEndTable;
}

std::string layers(const Profile& profile) {
  std::vector<double> times;
  times.reserve(profile.layers.size());
  for (const LayerProfile& layer : profile.layers) times.push_back(layer.seconds());
  std::ranges::sort(times, std::greater());
  const double longest = wording::longest_seconds(profile.layers);

  std::string html = concat(
      "<h2>Layers</h2><input type='checkbox' id='slowest'> <label for='slowest'>Slowest "
      "first</label>",
      begin_table({"Layer", "Op", "Output", "Precision", "Algorithm"},
                  with_cost_headings(profile, "Memory")));
  for (const LayerProfile& layer : profile.layers) {
    const auto rank =
        std::ranges::lower_bound(times, layer.seconds(), std::greater()) - times.begin();
    const auto kind = std::ranges::find(profile.kinds, layer.kind, &Subtotal::name);
    html += concat(
        "<tr style='--rank:", rank, "'><td class='name'>", breakable(layer.name),
        layer.fused.empty() ? "" : "<small>with " + breakable(wording::fused(layer)) + "</small>",
        "</td>", op_cell(layer), text_cell(to_string(layer.shape)), text_cell(layer.precision),
        text_cell(wording::algorithms(layer)), cell(as_bytes(layer.memory_bytes)),
        cost_cells(profile, layer), cost_bar(layer, kind - profile.kinds.begin(), longest));
  }
  return html + kEndTable;
}

std::string phases(const Profile& profile) {
  double longest = 0;
  for (const LayerProfile& layer : profile.layers) longest = std::max(longest, total(layer.phases));
  if (longest == 0) return {};

  std::vector<std::string> headings;
  headings.reserve(wording::kPhases.size());
  for (const wording::Phase& phase : wording::kPhases) {
    headings.push_back(concat(key(std::ssize(headings)), phase.name, " ms"));
  }
  std::string html = "<h2>Winograd by phase</h2>" + begin_table({"Layer", "Algorithm"}, headings);
  for (const LayerProfile& layer : profile.layers) {
    if (total(layer.phases) == 0) continue;
    html += concat("<tr><td class='name'>", breakable(layer.name), "</td>",
                   text_cell(wording::algorithms(layer)));
    std::string segments;
    for (int64_t index = 0; const wording::Phase& phase : wording::kPhases) {
      html += cell(wording::milliseconds(profile, layer.phases.*phase.seconds));
      segments += segment(color(index++), layer.phases.*phase.seconds / longest);
    }
    html += bar_cell(segments);
  }
  return html + kEndTable;
}

}  // namespace

std::string as_html(const Profile& profile) {
  const std::string title = profile.title.empty() ? "Profile" : escape_html(profile.title);
  return concat(kHead, "<title>", title, "</title>\n<body>\n<h1>", title, "</h1>\n<p>",
                escape_html(wording::setting(profile)), "; repeats: ", profile.repeats, "</p>\n",
                figures(profile), kinds(profile), blocks(profile), layers(profile), phases(profile),
                "<h2>Notes</h2><p>Times are those of the faster half of the passes. GFLOP/s counts "
                "the operations of the plain algorithm, so under Winograd's it may exceed the "
                "processor's peak.",
                profile.backward ? " The fainter part of a bar is the backward pass." : "",
                "</p>\n</body>\n</html>\n");
}

}  // namespace hr
