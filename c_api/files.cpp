#include "data/ctf/ctf_source.hpp"
#include "data/files/array_file.hpp"
#include "formats/safetensors.hpp"
#include "guard.hpp"
#include "source_arguments.hpp"

using namespace hr;
using namespace hr::c_api;

namespace {

hr_status read_tensor(const char* path, ArrayFormat format, hr_tensor** out) {
  return guard([&] {
    create(out, [&] {
      return to_tensor(read_array_file(text(path, "path"), format), CopyMode::if_needed);
    });
  });
}

hr_ctf_options default_ctf_options() {
  const ctf::Options defaults;
  return {.chunk_bytes = defaults.chunk_bytes, .window_bytes = defaults.window_bytes};
}

std::vector<ctf::ColumnFormat> read_ctf_columns(const hr_ctf_stream* streams, int64_t count) {
  std::vector<ctf::ColumnFormat> read;
  for (const hr_ctf_stream& given : read_structs(streams, count, "streams")) {
    const std::string name(text(given.name, "name"));
    read.push_back({name, given.alias != nullptr ? given.alias : name, given.dimension,
                    given.sparse != 0, given.indices != 0});
  }
  return read;
}

}  // namespace

hr_status hr_tensor_read_idx(const char* path, hr_tensor** out) {
  return read_tensor(path, ArrayFormat::idx, out);
}

hr_status hr_tensor_read_npy(const char* path, hr_tensor** out) {
  return read_tensor(path, ArrayFormat::npy, out);
}

hr_status hr_tensor_map_read_safetensors(const char* path, hr_tensor_map** out) {
  return guard([&] { create(out, [&] { return read_safetensors(text(path, "path")); }); });
}

hr_status hr_tensor_map_write_safetensors(const hr_tensor_map* map, const char* path) {
  return guard([&] {
    Destination file(text(path, "path"));
    write_safetensors(file, unwrap(map));
  });
}

hr_status hr_source_add_file(hr_source* source, const char* name, const char* path) {
  return guard([&] {
    const std::shared_ptr<ArraySource> arrays = unwrap_arrays(source);
    const std::string stream(text(name, "name"));
    arrays->add(std::make_shared<ArrayColumn>(
        stream, read_array_file(text(path, "path"), ArrayFormat::either)));
  });
}

void hr_ctf_options_init(hr_ctf_options* options, uint64_t struct_size) {
  init_struct(options, struct_size, default_ctf_options());
}

hr_status hr_source_create_ctf(const char* path, const hr_ctf_stream* streams, int64_t stream_count,
                               const hr_ctf_options* options, hr_source** out) {
  return guard([&] {
    create(out, [&] {
      const hr_ctf_options given = read_options(options, default_ctf_options());
      return ctf::make_source(text(path, "path"), read_ctf_columns(streams, stream_count),
                              {given.chunk_bytes, given.window_bytes});
    });
  });
}
