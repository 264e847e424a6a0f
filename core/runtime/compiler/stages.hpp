// Lowering a model's nodes, as far as shapes and constants decide their sizes, branches and loops.
//
// Where the data decides, a *stage* ends. Its program gives what the rest of the graph reads, and
// its Cut says what the executor is to do before it binds that rest as a program of its own.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "graph/blocks.hpp"
#include "graph/folding.hpp"
#include "graph/rewrite.hpp"
#include "runtime/compiler/program.hpp"

namespace hr {

class StageLowering {
 public:
  // The emitter's graph is the model's, whose types are `declared` for all calls. `differentiated`
  // marks, by ValueId, the values that a gradient flows through. No stage hands those on: the last
  // one computes them again.
  StageLowering(Emitter& emitter, const Request& request, const ValueTypes& declared,
                std::vector<bool> differentiated, bool shapes_known);

  // Gives those of these that are layers' results a primitive of their own, which no rewrite
  // bypasses. Otherwise a value's gradient could pass it in another layout, or inside a raised op.
  void tap(const ValueIds& values);

  // `nodes` are those that `roots` need.
  void lower(std::span<const Node* const> nodes, const ValueIds& roots);

  // The primitives' value for one of the model's, or kNoValue if a later stage has to compute it.
  ValueId lowered(ValueId id) const { return id != kNoValue ? lowered_[id] : id; }
  ValueIds lowered(ValueIds ids) const;

  // For Request::edge_gradients: each edge that a gradient flows along, with its own tap.
  const std::vector<std::pair<Edge, ValueId>>& tapped_edges() const { return tapped_edges_; }

  // Nothing if all the roots are lowered. Otherwise `results` gets the stage's.
  std::optional<Cut> cut(std::span<const Node* const> nodes, const ValueIds& roots,
                         ValueIds& results) const;

  // The model's nodes whose types follow from those of the inputs, as the primitives' do.
  const std::vector<const Node*>& typed_nodes() const { return typed_nodes_; }

  bool met_control_flow() const { return met_control_flow_; }

 private:
  struct Deferred {
    Loop loop;
    ValueIds captures;
  };
  struct Handover;  // A Cut in the making.

  // All of these return whether the work is complete, and none of it left to a later stage.
  bool lower_block(const Block& block, bool is_top);
  bool lower_node(const Node& node, bool is_top);
  bool lower_branches(const Statement& branches);
  bool lower_loop(const Statement& statement);
  bool unroll(const Statement& statement);

  bool is_lowered(const ValueIds& ids) const;
  void define(ValueId id, ValueId value);
  void tap_edges(const Node& node, ValueIds& inputs);
  void forget(const Block& block);

  std::optional<int64_t> decide(ValueId id);
  bool can_resolve();
  ValueId stack(const Loop& loop, size_t value, const ValueIds& rows);
  bool is_differentiated(const Loop& loop) const;

  void hand_over(ValueId id, Handover& handover) const;
  void hand_over_loop(const Deferred& deferred, Handover& handover) const;
  // By the model's ValueId: whether the next stage can be given it, or has to compute it.
  std::vector<bool> keepable(std::span<const Node* const> nodes, const ValueIds& roots,
                             const Handover& handover) const;

  Emitter& emitter_;
  const Request& request_;
  Folder folder_;
  std::vector<bool> differentiated_;
  bool shapes_known_;
  bool met_control_flow_ = false;
  const ValueTypes& declared_;  // By the model's ValueId, as are the next five.
  ValueTypes found_;            // With the shapes that only lowering has shown.
  ValueIds lowered_;
  std::vector<bool> given_;
  std::vector<bool> typed_;
  std::vector<bool> tapped_;
  std::vector<std::pair<Edge, ValueId>> tapped_edges_;
  std::vector<const Node*> typed_nodes_;
  int unrolling_ = 0;                    // The loops that the present node is in.
  int64_t unrolled_ = 0;                 // The nodes that loops have been unrolled to.
  std::vector<bool> read_;               // The values that the next stage needs on the host.
  std::map<ValueId, ValueIds> counted_;  // See Trait::counts_rows.
  std::vector<Deferred> deferred_;
};

}  // namespace hr
