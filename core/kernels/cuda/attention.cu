// Attention through cuBLAS, for one block of queries at a time, in all heads at once. Operands are
// gathered into stacks of matrices, so that each product is one call however the heads lie.
#include <cfloat>
#include <numeric>

#include "base/random.hpp"
#include "kernels/attention.hpp"
#include "kernels/cuda/gpu.hpp"
#include "kernels/cuda/simt/floats.cuh"
#include "kernels/cuda/simt/lines.cuh"
#include "kernels/gemm.hpp"

namespace hr::cuda {
namespace {

// Some rows of each head's matrix. A block of queries also has the steps that they may see.
struct Block {
  int64_t first;
  int64_t count;
  int64_t steps = 0;
};

// Enough scores to occupy a device, and enough rows for a product to be efficient. More rows would
// only add to the hidden scores that a causal block computes.
int64_t queries_in_block(const Attention& attention) {
  constexpr int64_t kScores = 1 << 22;
  constexpr int64_t kFewestQueries = 64;
  constexpr int64_t kMostQueries = 512;
  const int64_t fitting = kScores / attention.heads / std::max<int64_t>(attention.steps, 1);
  return std::min(attention.queries, std::clamp(fitting, kFewestQueries, kMostQueries));
}

// Offsets lie on the device, so only without them can later steps be left out.
template <class Body>
void for_each_block(const Attention& attention, Body body) {
  const bool triangular = attention.causal && attention.causal_offsets == nullptr;
  const int64_t size = queries_in_block(attention);
  for (int64_t first = 0; first < attention.queries; first += size) {
    const int64_t end = std::min(first + size, attention.queries);
    body(Block{first, end - first, triangular ? std::min(end, attention.steps) : attention.steps});
  }
}

// Queues body(index, head, row, column) for the elements of a stack (heads, rows.count, columns).
template <class Body>
void for_each_element(const Gpu& gpu, int64_t heads, Block rows, int64_t columns, Body body) {
  for_each(gpu.queue, heads * rows.count * columns, [=] __device__(int64_t index) {
    const int64_t line = index / columns;
    body(index, line / rows.count, rows.first + line % rows.count, index % columns);
  });
}

__device__ int64_t result_index(const Attention& attention, int64_t head, int64_t row, int64_t rows,
                                int64_t column, int64_t columns) {
  return result_offset(attention, head, rows, columns) + row * attention.interleaved * columns +
         column;
}

// Of a query's maximum among the normalizers. Its factor is `queries` further on.
__device__ int64_t normalizer_index(const Attention& attention, int64_t head, int64_t query) {
  return 2 * head * attention.queries + query;
}

__device__ bool is_blind(const Attention& attention, const float* normalizers, int64_t head,
                         int64_t query) {
  return normalizers[normalizer_index(attention, head, query) + attention.queries] == 0;
}

MatrixOperand stack_of(Input data, int64_t rows, int64_t columns) {
  return {.data = data, .row_stride = columns, .batch_stride = rows * columns};
}

MatrixOperand transposed(MatrixOperand matrix) {
  matrix.transposed = true;
  return matrix;
}

// The keys or values of every `group`-th head. Padding is cleared, as a weight of 0 stops no NaN.
MatrixOperand gather_steps(const Gpu& gpu, const Attention& attention, const HeadMatrices& matrices,
                           int64_t features, int64_t group) {
  const int64_t count = attention.heads / group;
  const int64_t spacing = count > 1 ? offset_of(attention, matrices, group) : 0;
  bool in_place = attention.lengths == nullptr && matrices.data.dtype == gpu.operand_dtype();
  for (int64_t index = 2; in_place && index < count; ++index) {
    in_place = offset_of(attention, matrices, index * group) == index * spacing;
  }
  if (in_place) return {matrices.data, matrices.row_stride, false, spacing};

  const Output to = gpu.operand_scratch(count * attention.steps * features);
  for_each_element(gpu, count, {0, attention.steps}, features,
                   [=] __device__(int64_t index, int64_t stack, int64_t step, int64_t feature) {
                     const int64_t head = stack * group;
                     const int64_t row =
                         offset_of(attention, matrices, head) + step * matrices.row_stride;
                     const bool seen = step < visibility_of(attention, head).length;
                     put(to, index, seen ? get(matrices.data, row + feature) : 0);
                   });
  return stack_of(to, attention.steps, features);
}

void gather_queries(const Gpu& gpu, const Attention& attention, Block block, Output to) {
  for_each_element(gpu, attention.heads, block, attention.features,
                   [=] __device__(int64_t index, int64_t head, int64_t query, int64_t feature) {
                     const int64_t row = offset_of(attention, attention.query, head) +
                                         query * attention.query.row_stride;
                     put(to, index, get(attention.query.data, row + feature) * attention.scale);
                   });
}

// c = a b for each of `count` matrices. With `total_rows`, c's have so many rows and are added to.
void multiply(const Gpu& gpu, int64_t count, int64_t m, int64_t n, int64_t k,
              const MatrixOperand& a, const MatrixOperand& b, float* c, int64_t total_rows = 0) {
  kernel::gemm(gpu, {.m = m,
                     .n = n,
                     .k = k,
                     .a = a,
                     .b = b,
                     .c = c,
                     .c_row_stride = n,
                     .batches = count,
                     .c_batch_stride = std::max(m, total_rows) * n,
                     .accumulate = total_rows > 0});
}

// One query's line of a block's products, (heads, block.count, block.steps).
struct ScoreLine {
  __device__ ScoreLine(const Attention& of, Block block, const Line& products)
      : attention(of),
        line(products),
        head(line.exists ? line.index / block.count : 0),
        query(block.first + line.index % block.count),
        seen(visibility_of(of, head)) {}

  // Calls visit(index, step) for this thread's share of the line.
  template <class Visit>
  __device__ void for_each_step(Visit visit) const {
    for (int64_t step = line.team.member(); step < line.extent; step += line.team.size) {
      visit(line.first + step, step);
    }
  }

  __device__ float score(float product, int64_t step) const {
    if (step >= steps_seen(seen, query)) return -INFINITY;
    const float cap = attention.softcap;
    return (cap != 0 ? tanhf(product / cap) * cap : product) +
           bias_at(attention, seen, query, step);
  }

  // Among all the scores.
  __device__ int64_t position(int64_t step) const {
    return (head * attention.queries + query) * attention.steps + step;
  }

  __device__ float dropped(float x, int64_t step) const {
    if (attention.dropout == 0) return x;
    const uint64_t key = derive_key(*attention.random_key, attention.random_stream);
    return random_unit(key, position(step)) < attention.dropout ? 0
                                                                : x * (1 / (1 - attention.dropout));
  }

  const Attention& attention;
  const Line& line;
  int64_t head;
  int64_t query;
  Visibility seen;
};

constexpr int kLeastBlocks = 2;  // See for_each_line.

// Where the operand of a later product goes that is made from these sums: in their place, if it
// can.
Output operand_from(const Gpu& gpu, float* sums, int64_t count) {
  return gpu.operand_dtype() == DType::float32 ? Output(sums) : gpu.operand_scratch(count);
}

// Turns the products into weights.
void weigh(const Gpu& gpu, const Attention& attention, Block block, float* scores, Output weights,
           float* normalizers) {
  const Axis axis{attention.heads * block.count, block.steps, 1};
  for_each_line<kLeastBlocks>(gpu.queue, axis, [=] __device__(const Line& line) {
    const ScoreLine row(attention, block, line);
    float maximum = -FLT_MAX;
    row.for_each_step([&](int64_t index, int64_t step) {
      scores[index] = row.score(scores[index], step);
      maximum = fmaxf(maximum, scores[index]);
    });
    maximum = line.team.all_reduce(maximum, [](float a, float b) { return fmaxf(a, b); });
    float sum = 0;
    row.for_each_step([&](int64_t index, int64_t) { sum += expf(scores[index] - maximum); });
    sum = line.team.sum(sum);
    if (!line.exists) return;
    const float factor = weight_factor(attention, row.seen, row.query, sum);
    row.for_each_step([&](int64_t index, int64_t step) {
      put(weights, index, row.dropped(expf(scores[index] - maximum) * factor, step));
    });
    if (!line.leads()) return;
    float* const saved = normalizers + normalizer_index(attention, row.head, row.query);
    saved[0] = maximum;
    saved[attention.queries] = factor;
  });
}

// Turns the products into weights again, and the weights' gradients into the products'.
void weigh_back(const Gpu& gpu, const Attention& attention, const AttentionGradient& gradient,
                Block block, const float* scores, float* slopes, Output weights,
                Output score_slopes) {
  const Axis axis{attention.heads * block.count, block.steps, 1};
  for_each_line<kLeastBlocks>(gpu.queue, axis, [=] __device__(const Line& line) {
    const ScoreLine row(attention, block, line);
    const float* saved = gradient.normalizers + normalizer_index(attention, row.head, row.query);
    const auto weight_at = [&](int64_t index, int64_t step) {
      return expf(row.score(scores[index], step) - saved[0]) * saved[attention.queries];
    };
    float mean = 0;
    row.for_each_step([&](int64_t index, int64_t step) {
      const float weight = weight_at(index, step);
      slopes[index] = weight == 0 ? 0 : row.dropped(slopes[index], step);
      mean += weight * slopes[index];
    });
    mean = line.team.sum(mean);
    row.for_each_step([&](int64_t index, int64_t step) {
      const float weight = weight_at(index, step);
      const float slope = weight == 0 ? 0 : weight * (slopes[index] - mean);
      if (gradient.dmask != nullptr) gradient.dmask[row.position(step)] = slope;
      const float ratio = attention.softcap != 0 ? tanhf(scores[index] / attention.softcap) : 0;
      put(score_slopes, index, slope == 0 ? 0 : slope * (1 - ratio * ratio));
      put(weights, index, row.dropped(weight, step));
    });
  });
}

// Puts a block's rows into a result. Those of queries that see nothing are zero.
void scatter_queries(const Gpu& gpu, const Attention& attention, const float* normalizers,
                     Block block, int64_t features, float scale, const float* from, Output to) {
  for_each_element(gpu, attention.heads, block, features,
                   [=] __device__(int64_t index, int64_t head, int64_t query, int64_t feature) {
                     put(to,
                         result_index(attention, head, query, attention.queries, feature, features),
                         is_blind(attention, normalizers, head, query) ? 0 : from[index] * scale);
                   });
}

void scatter_steps(const Gpu& gpu, const Attention& attention, int64_t features, const float* from,
                   Output to) {
  for_each_element(gpu, attention.heads, {0, attention.steps}, features,
                   [=] __device__(int64_t index, int64_t head, int64_t step, int64_t feature) {
                     put(to,
                         result_index(attention, head, step, attention.steps, feature, features),
                         step < visibility_of(attention, head).length ? from[index] : 0);
                   });
}

void gather_dy(const Gpu& gpu, const Attention& attention, const AttentionGradient& gradient,
               Block block, Output to) {
  const int64_t features = attention.value_features;
  for_each_element(gpu, attention.heads, block, features,
                   [=] __device__(int64_t index, int64_t head, int64_t query, int64_t feature) {
                     const int64_t place =
                         result_index(attention, head, query, attention.queries, feature, features);
                     const bool blind = is_blind(attention, gradient.normalizers, head, query);
                     put(to, index, blind ? 0 : get(gradient.dy, place));
                   });
}

float* cleared(const Gpu& gpu, float* memory, int64_t count) {
  for_each(gpu.queue, count, [=] __device__(int64_t index) { memory[index] = 0; });
  return memory;
}

// The heads that share both their keys and their values are multiplied as one tall matrix.
void attend(const Gpu& gpu, const Attention& attention, Output y, float* normalizers) {
  if (attention.heads == 0) return;
  const int last = attention.rank - 1;
  const int64_t group =
      last >= 1 ? std::gcd(attention.key.sharing[last], attention.value.sharing[last]) : 1;
  const int64_t stacks = attention.heads / group;
  const int64_t features = attention.features;
  const int64_t value_features = attention.value_features;
  const MatrixOperand keys = gather_steps(gpu, attention, attention.key, features, group);
  const MatrixOperand values = gather_steps(gpu, attention, attention.value, value_features, group);
  const int64_t lines = attention.heads * queries_in_block(attention);
  float* const rows = gpu.context.scratch(lines * std::max(features, value_features));
  float* const scores = gpu.context.scratch(lines * attention.steps);
  const Output queries = operand_from(gpu, rows, lines * features);
  const Output weights = operand_from(gpu, scores, lines * attention.steps);
  if (normalizers == nullptr) {
    normalizers = gpu.context.scratch(2 * attention.heads * attention.queries);
  }
  for_each_block(attention, [&](Block block) {
    const int64_t height = group * block.count;
    gather_queries(gpu, attention, block, queries);
    multiply(gpu, stacks, height, block.steps, features, stack_of(queries, height, features),
             transposed(keys), scores);
    weigh(gpu, attention, block, scores, weights, normalizers);
    multiply(gpu, stacks, height, value_features, block.steps,
             stack_of(weights, height, block.steps), values, rows);
    scatter_queries(gpu, attention, normalizers, block, value_features, 1, rows, y);
  });
}

void attend_back(const Gpu& gpu, const Attention& attention, const AttentionGradient& gradient) {
  if (attention.heads == 0) return;
  const int64_t heads = attention.heads;
  const int64_t steps = attention.steps;
  const int64_t features = attention.features;
  const int64_t value_features = attention.value_features;
  const MatrixOperand keys = gather_steps(gpu, attention, attention.key, features, 1);
  const MatrixOperand values = gather_steps(gpu, attention, attention.value, value_features, 1);
  const int64_t lines = heads * queries_in_block(attention);
  float* const rows = gpu.context.scratch(lines * features);
  const Output dy = gpu.operand_scratch(lines * value_features);
  float* const scores = gpu.context.scratch(lines * steps);
  float* const slopes = gpu.context.scratch(lines * steps);
  const Output queries = operand_from(gpu, rows, lines * features);
  const Output weights = operand_from(gpu, scores, lines * steps);
  const Output score_slopes = operand_from(gpu, slopes, lines * steps);
  const auto zeros = [&](int64_t count) { return cleared(gpu, gpu.context.scratch(count), count); };
  float* const dkey = zeros(heads * steps * features);
  float* const dvalue = zeros(heads * steps * value_features);
  if (gradient.dmask != nullptr) cleared(gpu, gradient.dmask, heads * attention.queries * steps);

  for_each_block(attention, [&](Block block) {
    const auto of_block = [&](Input data, int64_t columns) {
      return stack_of(data, block.count, columns);
    };
    gather_queries(gpu, attention, block, queries);
    gather_dy(gpu, attention, gradient, block, dy);
    multiply(gpu, heads, block.count, block.steps, features, of_block(queries, features),
             transposed(keys), scores);
    multiply(gpu, heads, block.count, block.steps, value_features, of_block(dy, value_features),
             transposed(values), slopes);
    weigh_back(gpu, attention, gradient, block, scores, slopes, weights, score_slopes);
    multiply(gpu, heads, block.steps, value_features, block.count,
             transposed(of_block(weights, block.steps)), of_block(dy, value_features), dvalue,
             steps);
    multiply(gpu, heads, block.steps, features, block.count,
             transposed(of_block(score_slopes, block.steps)), of_block(queries, features), dkey,
             steps);
    multiply(gpu, heads, block.count, features, block.steps, of_block(score_slopes, block.steps),
             keys, rows);
    scatter_queries(gpu, attention, gradient.normalizers, block, features, attention.scale, rows,
                    gradient.dquery);
  });
  scatter_steps(gpu, attention, features, dkey, gradient.dkey);
  scatter_steps(gpu, attention, value_features, dvalue, gradient.dvalue);
}

const auto kAttentionKernels = Registrar(BackendKind::cuda)
                                   .add<attend>(kernel::attention)
                                   .add<attend_back>(kernel::attention_gradient);

}  // namespace
}  // namespace hr::cuda
