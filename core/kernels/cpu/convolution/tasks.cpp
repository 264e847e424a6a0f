// Cutting a convolution into tasks.
#include <bit>

#include "base/sizes.hpp"
#include "base/thread_pool.hpp"
#include "kernels/cpu/backend.hpp"
#include "kernels/cpu/convolution/algorithms.hpp"

namespace hr::cpu {

int64_t threads_for(const Convolution& conv) {
  constexpr double kWorkPerThread = 1 << 18;
  // Moving a value costs as much as this many multiplications.
  constexpr int64_t kMove = 16;
  const int64_t per_pixel = weight_count(conv) + kMove * (conv.in_channels + conv.out_channels);
  const double work = static_cast<double>(output_pixels(conv)) * static_cast<double>(per_pixel);
  return static_cast<int64_t>(std::clamp<double>(work / kWorkPerThread, 1, thread_count()));
}

void run_tasks(const Convolution& conv, int64_t count, FunctionRef<void(int64_t)> task) {
  const auto run = [&](int64_t index) {
    Workspace workspace;  // NOLINT(misc-const-correctness): the task changes it.
    task(index);
  };
  if (threads_for(conv) > 1) return parallel_tasks(count, run);
  for (int64_t index = 0; index < count; ++index) run(index);
}

Partition::Partition(int64_t rows, int64_t most_rows, int64_t panels, int64_t threads)
    : rows(rows), panels(panels) {
  // In multiplications of a row by a panel: preparing a row, and fetching a panel.
  constexpr double kPreparing = 0.12;
  constexpr double kFetching = 5;
  const int64_t unit = simd().tile_rows;
  const int64_t strips = divide_up(rows, unit);
  const int64_t fewest = divide_up(strips, std::max<int64_t>(most_rows / unit, 1));
  double least = 0;
  for (int64_t across = 1; across <= std::min(panels, threads); ++across) {
    for (int64_t down = fewest; down < std::min(fewest + threads, strips + 1); ++down) {
      const double height = static_cast<double>(rows) / static_cast<double>(down);
      const auto width = static_cast<double>(divide_up(panels, across));
      const double cost = static_cast<double>(divide_up(down * across, threads)) *
                          (height * (width + kPreparing) + width * kFetching);
      if (least != 0 && cost >= least) continue;
      least = cost;
      row_parts = down;
      panel_parts = across;
    }
  }
}

// A thread's tasks are neighbours, and so have the same panels.
Range Partition::rows_of(int64_t task) const {
  return part_of(rows, row_parts, task % row_parts, simd().tile_rows);
}

Range Partition::panels_of(int64_t task) const {
  return part_of(panels, panel_parts, task / row_parts);
}

void sum_in_parts(const Convolution& conv, int64_t items, int64_t least_items, int64_t blocks,
                  float* total, int64_t count, FunctionRef<void(int64_t, Range, float*)> task) {
  constexpr int64_t kEnoughTasks = 16;
  const int64_t most_parts = divide_up(kEnoughTasks, blocks);
  const auto parts = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp<int64_t>(items / least_items, 1, most_parts)));
  const int64_t stride = odd_lines(count);
  const auto memory = host_device().allocate((most_parts - 1) * stride * int64_t{sizeof(float)});
  const auto sum_of = [&](int64_t part) {
    return part == 0 ? total : reinterpret_cast<float*>(memory->data()) + (part - 1) * stride;
  };
  run_tasks(conv, parts * blocks, [&](int64_t index) {
    task(index % blocks, part_of(items, parts, index / blocks), sum_of(index / blocks));
  });
  if (parts == 1) return;
  parallel_ranges(count, grain_for(parts), [&](int64_t begin, int64_t end) {
    for (int64_t part = 1; part < parts; ++part) {
      simd().binary(Binary::add, total + begin, 1, sum_of(part) + begin, 1, total + begin,
                    end - begin);
    }
  });
}

void for_each_rectangle(Range items, int64_t height, int64_t width, int64_t most_rows,
                        FunctionRef<void(Region, int64_t)> visit) {
  for (int64_t item = items.first; item < items.end();) {
    const int64_t column = item % width;
    const int64_t row = item / width % height;
    const int64_t left = items.end() - item;
    const int64_t rows = column == 0 ? std::min({left / width, height - row, most_rows}) : 0;
    const Region region{.image = item / width / height,
                        .rows = {row, std::max<int64_t>(rows, 1)},
                        .columns = {column, std::min(width - column, left)}};
    visit(region, item - items.first);
    item += region.rows.size * region.columns.size;
  }
}

}  // namespace hr::cpu
