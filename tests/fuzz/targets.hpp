// Each target reads one input. It may refuse it with an Error; anything else is a finding.
#pragma once

#include <string>
#include <string_view>

namespace hr::fuzz {

void read_array(std::string_view input);
void read_ctf(std::string_view input);
void read_gzip(std::string_view input);

void read_json(std::string_view input);
void read_safetensors(std::string_view input);
void read_model(std::string_view input);
void read_graph(std::string_view input);
void read_onnx(std::string_view input);

// The path of a file in the current folder that holds `input`.
std::string as_file(std::string_view input);

// Ends the process, so that the input is kept, unless `holds`.
void require(bool holds, const char* what);

}  // namespace hr::fuzz
