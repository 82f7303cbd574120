#include "emulator/waits.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <optional>
#include <string_view>
#include <tuple>

namespace emulator {
namespace {

std::optional<size_t> WaitToLeaveOut() {
  constexpr std::string_view kPrefix = "wait_";
  const char* const variable = std::getenv("FOOTHILL_EMULATED_FAULT");
  const std::string_view fault = variable != nullptr ? variable : "";
  if (!fault.starts_with(kPrefix)) return std::nullopt;
  size_t number = 0;
  std::from_chars(fault.begin() + kPrefix.size(), fault.end(), number);
  return number;
}

}  // namespace

bool Honours(const std::source_location& wait, uint32_t barrier) {
  static const std::optional<size_t> left_out = WaitToLeaveOut();
  if (!left_out) return true;
  static auto& numbers = *new std::map<std::tuple<unsigned, uint32_t, std::string_view>, size_t>;
  const auto [entry, is_new] = numbers.try_emplace({wait.line(), barrier, wait.file_name()}, numbers.size());
  if (entry->second != *left_out) return true;
  if (is_new) std::fprintf(stderr, "left out: %s:%u, barrier %u\n", wait.file_name(), wait.line(), barrier);
  return false;
}

}  // namespace emulator
