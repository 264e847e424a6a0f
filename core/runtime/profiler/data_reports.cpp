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
  json.end_array().key("kinds").begin_array();
  for (const KindProfile& kind : profile.kinds) {
    json.begin_object().member("kind", kind.kind).member("layer_count", kind.layer_count);
    write_cost(json, profile, kind);
    json.end_object();
  }
  return json.end_array().end_object().text() + "\n";
}

std::string as_csv(const Profile& profile) {
  std::string csv =
      "name,op,kind,algorithm,backward_algorithm,fused,shape,forward_ms,backward_ms,share,gflops,"
      "parameters,memory_bytes,filters_ms,input_ms,product_ms,output_ms\n";
  for (const LayerProfile& layer : profile.layers) {
    // In parentheses, a spreadsheet would read "(5)" as a negative number.
    const std::string shape = concat("[", join(layer.shape, std::identity()), "]");
    for (const std::string& text : {layer.name, layer.op, layer.kind, layer.algorithm,
                                    layer.backward_algorithm, wording::fused(layer), shape}) {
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
    csv += '\n';
  }
  return csv;
}

}  // namespace hr
