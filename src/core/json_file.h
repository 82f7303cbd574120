#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string_view>

namespace foothill {

// Reads a JSON file of up to 16 MiB. A blank file gives null. `name` is the argument that held the path.
nlohmann::json ReadJsonFile(const char* path, std::string_view name);

// For a file whose contents do not matter.
void CheckJsonFile(const char* path, std::string_view name);

}  // namespace foothill
