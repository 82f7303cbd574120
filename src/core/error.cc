#include "core/error.h"

#include <fmt/format.h>

#include <new>

namespace foothill {
namespace {

// Made ahead of the need. Copying an Error takes no memory.
const Error& out_of_host_memory = *new Error(Fault::kOutOfMemory, "out of host memory");

}  // namespace

void ThrowFormatted(Fault fault, fmt::string_view format, fmt::format_args arguments) {
  throw Error(fault, fmt::vformat(format, arguments));
}

Error ErrorOf(Fault fault, FunctionRef<std::string()> message) noexcept {
  try {
    return {fault, message()};
  } catch (const std::exception&) {
    return out_of_host_memory;
  }
}

Error CurrentError() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_host_memory;
  } catch (const std::length_error&) {
    return out_of_host_memory;
  } catch (const std::exception& error) {
    return ErrorOf(Fault::kInternal, [&] { return error.what(); });
  }
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace foothill
