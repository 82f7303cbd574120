#include "core/json_file.h"

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

#include "core/error.h"

namespace foothill {

nlohmann::json ReadJsonFile(const char* path, std::string_view name) {
  constexpr uintmax_t kLargestFile = 16 << 20;
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) Fail(Fault::kUnreadableFile, "{} {} cannot be read: {}", name, Quoted(path), error.message());
  if (size > kLargestFile) Fail(Fault::kUnreadableFile, "{} {} is larger than 16 MiB", name, Quoted(path));

  std::string text(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
    Fail(Fault::kUnreadableFile, "{} {} cannot be read: {}", name, Quoted(path),
         std::generic_category().message(errno));
  }
  const size_t byte_order_mark = text.starts_with("\xEF\xBB\xBF") ? 3 : 0;
  if (text.find_first_not_of(" \t\r\n", byte_order_mark) == std::string::npos) return nullptr;
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& fault) {
    Fail(Fault::kMalformedFile, "{} {} is not JSON in UTF-8: {}", name, Quoted(path), Quoted(fault.what()));
  }
}

void CheckJsonFile(const char* path, std::string_view name) { ReadJsonFile(path, name); }

}  // namespace foothill
