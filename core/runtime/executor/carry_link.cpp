#include "runtime/executor/carry_link.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "graph/extents.hpp"

namespace hr {
namespace {

void check_link(const Graph& graph, const CarryLink& link) {
  const ValueType& input = graph.types()[require_named(graph.inputs(), link.input, "input")];
  const ValueType& output = graph.types()[require_named(graph.outputs(), link.output, "output")];
  const auto refuse = [&](Code code, const auto& given, const auto& taken) {
    fail(code, "cannot carry the output ", quote(link.output), ", which is ", given,
         ", to the input ", quote(link.input), ", which is ", taken);
  };
  if (input.dtype != output.dtype) refuse(Code::dtype, output.dtype, input.dtype);
  if (!unify(input.shape, output.shape)) refuse(Code::shape, output.shape, input.shape);
}

}  // namespace

void check_links(const Graph& graph, const std::vector<CarryLink>& links) {
  for (const CarryLink& link : links) {
    check_link(graph, link);
    if (std::ranges::count(links, link.input, &CarryLink::input) > 1) {
      fail(Code::value, "the input ", quote(link.input), " is carried twice");
    }
  }
}

int64_t extent_in(const TensorMap& batch, const Graph& graph, int64_t named) {
  for (const auto& [name, id] : graph.inputs()) {
    const Tensor* given = batch.find(name);
    const Shape& declared = graph.types()[id].shape;
    if (given == nullptr || given->shape().rank() != declared.rank()) continue;
    for (int axis = 0; axis < declared.rank(); ++axis) {
      if (declared[axis] == named) return given->shape()[axis];
    }
  }
  return named;
}

}  // namespace hr
