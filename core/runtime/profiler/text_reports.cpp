// A profile as tables, for a terminal or a notebook.
#include <cmath>

#include "runtime/profiler/reports.hpp"
#include "runtime/profiler/wording.hpp"

namespace hr {
namespace {

constexpr auto kRight = TextTable::Align::right;

// The forward part is solid, and the backward part shaded.
std::string bar(const Cost& cost, double longest) {
  constexpr double kCells = 16;
  const auto cells = [&](double seconds) { return std::lround(kCells * seconds / longest); };
  std::string text;
  for (int64_t cell = 0; cell < cells(cost.seconds()); ++cell) {
    text += cell < cells(cost.forward_seconds) ? "█" : "░";
  }
  return text;
}

TextTable layer_table(const Profile& profile) {
  TextTable table({{"layer"},
                   {"op"},
                   {"output"},
                   {"kernel"},
                   {"stride", kRight},
                   {"groups", kRight},
                   {"precision"},
                   {"algorithm"},
                   {"parameters", kRight},
                   {"memory", kRight},
                   {"GFLOP/s", kRight},
                   {"forward ms", kRight},
                   {"backward ms", kRight},
                   {"share", kRight},
                   {""},
                   {"fused with"}});
  const double longest = wording::longest_seconds(profile.layers);
  for (const LayerProfile& layer : profile.layers) {
    table.add_row({layer.name, wording::op(layer), to_string(layer.shape),
                   wording::kernel_size(layer), wording::stride(layer), wording::groups(layer),
                   wording::precision(profile, layer), wording::algorithms(layer),
                   wording::parameters(layer.parameters), as_bytes(layer.memory_bytes),
                   wording::gflops(layer), wording::milliseconds(profile, layer.forward_seconds),
                   wording::milliseconds(profile, layer.backward_seconds),
                   wording::percent(profile.share(layer)), bar(layer, longest),
                   wording::fused(layer)});
  }
  return table;
}

TextTable subtotal_table(const Profile& profile, std::string_view heading,
                         const std::vector<Subtotal>& parts) {
  TextTable table({{heading},
                   {"layers", kRight},
                   {"parameters", kRight},
                   {"GFLOP/s", kRight},
                   {"forward ms", kRight},
                   {"backward ms", kRight},
                   {"share", kRight},
                   {""}});
  const double longest = wording::longest_seconds(parts);
  for (const Subtotal& part : parts) {
    table.add_row({wording::name_of(part), concat(part.layer_count),
                   wording::parameters(part.parameters), wording::gflops(part),
                   wording::milliseconds(profile, part.forward_seconds),
                   wording::milliseconds(profile, part.backward_seconds),
                   wording::percent(profile.share(part)), bar(part, longest)});
  }
  return table;
}

// Empty if no layer uses Winograd's algorithm.
TextTable phase_table(const Profile& profile) {
  PhaseSeconds sum;
  for (const LayerProfile& layer : profile.layers) accumulate(sum, layer.phases, 1);

  std::vector<TextTable::Column> columns = {{"Winograd, ms"}};
  for (const wording::Phase& phase : wording::kPhases) columns.push_back({phase.name, kRight});
  TextTable table(std::move(columns));
  const auto add_row = [&](const std::string& name, const PhaseSeconds& phases) {
    std::vector<std::string> cells = {name};
    for (const wording::Phase& phase : wording::kPhases) {
      cells.push_back(wording::milliseconds(profile, phases.*phase.seconds));
    }
    table.add_row(std::move(cells));
  };
  for (const LayerProfile& layer : profile.layers) {
    if (total(layer.phases) > 0) add_row(layer.name, layer.phases);
  }
  if (total(sum) > 0) add_row("all", sum);
  return table;
}

std::string tables(const Profile& profile, Markup markup) {
  const std::string heading =
      profile.title + (profile.title.empty() ? "" : ": ") + wording::setting(profile);
  const std::string times = concat(
      "total ", fixed(1000 * profile.total_seconds, 3), " ms without timers; the layers add up to ",
      fixed(1000 * profile.sum.seconds(), 3), " ms; repeats: ", profile.repeats);
  const std::string sizes =
      concat(with_commas(profile.sum.parameters), " parameters; a call takes ",
             as_bytes(profile.memory_bytes), " of memory");
  std::string parts = paragraph(markup, {heading});
  for (const TextTable& table : {layer_table(profile), phase_table(profile),
                                 subtotal_table(profile, "block", profile.blocks),
                                 subtotal_table(profile, "kind", profile.kinds)}) {
    parts += table.render(markup);
  }
  return whole_report(markup, parts + paragraph(markup, {times, sizes}));
}

}  // namespace

std::string as_table(const Profile& profile) { return tables(profile, Markup::text); }
std::string as_notebook(const Profile& profile) { return tables(profile, Markup::html); }

}  // namespace hr
