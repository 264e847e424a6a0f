// What the opaque handles are.
#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "headrace.h"
#include "tensor/tensor_map.hpp"

namespace hr {

class BoundCall;
class Decoder;
class Feeder;
class Graph;
class Group;
class HeldProfile;
class Job;
class Model;
class NamedValues;
class Predictor;
class Source;
class Tracer;
class Trainer;
class Transferer;
struct QuantizationReport;

namespace c_api {

// `kind` points at the Name of the handle's own type, which catches a handle of another kind.
template <class Content, const std::string_view& Name>
struct Handle {
  static constexpr const std::string_view* kKind = &Name;  // NOLINT(*-redundant-parentheses)
  const std::string_view* kind = kKind;
  Content content;
};

inline constexpr std::string_view kTensor = "tensor", kTensorMap = "tensor map", kGraph = "graph",
                                  kModel = "model", kSource = "source", kFeeder = "feeder",
                                  kTransferer = "transferer", kTrainer = "trainer", kJob = "job",
                                  kBoundCall = "bound call", kProfile = "profile",
                                  kTracer = "tracer", kGroup = "group", kNames = "list of names",
                                  kDecoder = "decoder", kText = "text", kPredictor = "predictor",
                                  kReport = "quantization report";

template <class Object, const std::string_view& Name>
using SharedHandle = Handle<std::shared_ptr<Object>, Name>;

// The content of a handle that a caller passed.
template <class Opaque>
auto& unwrap(Opaque* handle) {
  if (handle == nullptr) fail(Code::handle, "the ", *Opaque::kKind, " handle is null");
  if (handle->kind != Opaque::kKind) {
    fail(Code::handle, "the handle passed as a ", *Opaque::kKind, " is not one");
  }
  return handle->content;
}

// Sets *out to a new handle to what `make` returns. `out` is checked first, so that a refused call
// has no effect.
template <class Opaque, class Make>
void create(Opaque** out, Make make) {
  if (out == nullptr) fail(Code::handle, "the pointer for the new ", *Opaque::kKind, " is null");
  auto handle = std::make_unique<Opaque>();
  handle->content = make();
  *out = handle.release();
}

}  // namespace c_api
}  // namespace hr

struct hr_text : hr::c_api::Handle<std::string, hr::c_api::kText> {};
struct hr_tensor : hr::c_api::Handle<hr::Tensor, hr::c_api::kTensor> {};
struct hr_tensor_map : hr::c_api::Handle<hr::TensorMap, hr::c_api::kTensorMap> {};
struct hr_graph : hr::c_api::SharedHandle<hr::Graph, hr::c_api::kGraph> {
  int64_t serial = 0;  // The upper half of its values, which tells them from another graph's.
};
struct hr_model : hr::c_api::SharedHandle<hr::Model, hr::c_api::kModel> {
  mutable std::once_flag summarized;
  mutable std::string summary;
  mutable std::once_flag listed;
  mutable std::shared_ptr<const hr::NamedValues> layers;
};
struct hr_names : hr::c_api::Handle<std::vector<std::string>, hr::c_api::kNames> {};
struct hr_bound_call : hr::c_api::SharedHandle<hr::BoundCall, hr::c_api::kBoundCall> {};
struct hr_predictor : hr::c_api::SharedHandle<hr::Predictor, hr::c_api::kPredictor> {};
struct hr_decoder : hr::c_api::SharedHandle<hr::Decoder, hr::c_api::kDecoder> {};
struct hr_source : hr::c_api::SharedHandle<hr::Source, hr::c_api::kSource> {};
struct hr_feeder : hr::c_api::SharedHandle<hr::Feeder, hr::c_api::kFeeder> {};
struct hr_transferer : hr::c_api::SharedHandle<hr::Transferer, hr::c_api::kTransferer> {};
struct hr_group : hr::c_api::SharedHandle<hr::Group, hr::c_api::kGroup> {};
struct hr_trainer : hr::c_api::SharedHandle<hr::Trainer, hr::c_api::kTrainer> {};
struct hr_job : hr::c_api::SharedHandle<hr::Job, hr::c_api::kJob> {};
struct hr_profile : hr::c_api::SharedHandle<hr::HeldProfile, hr::c_api::kProfile> {};
struct hr_quantization_report
    : hr::c_api::SharedHandle<hr::QuantizationReport, hr::c_api::kReport> {};
struct hr_tracer : hr::c_api::SharedHandle<hr::Tracer, hr::c_api::kTracer> {};
