// For programs and spreadsheets.
#include "formats/json_writer.hpp"
#include "runtime/profiler/reports.hpp"
#include "runtime/profiler/wording.hpp"

namespace hr {
namespace {

void write_cost(json::Writer& json, const Profile& profile, const Cost& cost) {
  json.member("forward_ms", 1000 * cost.forward_seconds)
      .member("backward_ms", 1000 * cost.backward_seconds)
      .member("share", profile.share(cost))
      .member("gflops", cost.gflops())
      .member("parameters", cost.parameters);
}

void write_layer(json::Writer& json, const Profile& profile, const LayerProfile& layer) {
  json.begin_object().member("name", layer.name).member("op", layer.op).member("kind", layer.kind);
  json.member("block", layer.block);
  json.key("kernel_size").array(layer.kernel_size).key("stride").array(layer.stride);
  json.member("groups", layer.groups).member("precision", layer.precision);
  json.member("algorithm", layer.algorithm).member("backward_algorithm", layer.backward_algorithm);
  json.key("fused").array(layer.fused).key("shape").array(layer.shape);
  write_cost(json, profile, layer);
  json.member("memory_bytes", layer.memory_bytes).key("phases");
  if (total(layer.phases) == 0) {
    json.null();
  } else {
    json.begin_object();
    for (const auto& [name, seconds] : wording::kPhases) {
      json.member(concat(name, "_ms"), 1000 * layer.phases.*seconds);
    }
    json.end_object();
  }
  json.end_object();
}

// `label` is the key of each one's name.
void write_subtotals(json::Writer& json, const Profile& profile, std::string_view label,
                     const std::vector<Subtotal>& parts) {
  json.begin_array();
  for (const Subtotal& part : parts) {
    json.begin_object().member(label, part.name).member("layer_count", part.layer_count);
    write_cost(json, profile, part);
    json.end_object();
  }
  json.end_array();
}

// In parentheses, a spreadsheet would read "(5)" as a negative number.
std::string bracketed(const Shape& shape) { return concat("[", join(shape, std::identity()), "]"); }

// A spreadsheet would run what starts like a formula, even in quotes, so that gets an apostrophe.
std::string csv_cell(std::string_view text) {
  const std::string shown = printable(text);
  const size_t first = shown.find_first_not_of(' ');
  const bool formula = first != std::string::npos && shown.find_first_of("=+-@") == first;
  std::string cell = formula ? "\"'" : "\"";
  for (const char character : shown) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

}  // namespace

std::string as_json(const Profile& profile) {
  json::Writer json;
  json.begin_object().member("title", profile.title).member("device", profile.device);
  json.member("precision", name_of(profile.precision)).member("launches", profile.launches);
  json.member("threads", profile.threads).key("inputs").begin_object();
  for (const auto& [name, shape] : profile.inputs) json.key(name).array(shape);
  json.end_object()
      .member("backward", profile.backward)
      .member("repeats", profile.repeats)
      .member("total_ms", 1000 * profile.total_seconds)
      .member("forward_ms", 1000 * profile.sum.forward_seconds)
      .member("backward_ms", 1000 * profile.sum.backward_seconds)
      .member("parameters", profile.sum.parameters)
      .member("memory_bytes", profile.memory_bytes);
  json.key("layers").begin_array();
  for (const LayerProfile& layer : profile.layers) write_layer(json, profile, layer);
  write_subtotals(json.end_array().key("kinds"), profile, "kind", profile.kinds);
  write_subtotals(json.key("blocks"), profile, "name", profile.blocks);
  return json.end_object().text() + "\n";
}

std::string as_csv(const Profile& profile) {
  std::string csv =
      "name,op,kind,algorithm,backward_algorithm,fused,shape,forward_ms,backward_ms,share,gflops,"
      "parameters,memory_bytes,filters_ms,input_ms,product_ms,output_ms,block,kernel_size,"
      "stride,groups,precision\n";
  for (const LayerProfile& layer : profile.layers) {
    for (const std::string& text :
         {layer.name, layer.op, layer.kind, layer.algorithm, layer.backward_algorithm,
          join(layer.fused, std::identity()), bracketed(layer.shape)}) {
      csv += csv_cell(text) + ',';
    }
    for (const double number : {1000 * layer.forward_seconds, 1000 * layer.backward_seconds,
                                profile.share(layer), layer.gflops()}) {
      csv += fixed(number, 6) + ',';
    }
    csv += concat(layer.parameters, ',', layer.memory_bytes);
    for (const wording::Phase& phase : wording::kPhases) {
      csv += ',' + fixed(1000 * layer.phases.*phase.seconds, 6);
    }
    csv += concat(',', csv_cell(layer.block), ',', csv_cell(bracketed(layer.kernel_size)), ',',
                  csv_cell(bracketed(layer.stride)), ',', layer.groups, ',',
                  csv_cell(layer.precision), '\n');
  }
  return csv;
}

}  // namespace hr
