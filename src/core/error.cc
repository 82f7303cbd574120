#include "core/error.h"

#include <fmt/format.h>

#include <new>

namespace foothill {

void ThrowFormatted(Fault fault, fmt::string_view format, fmt::format_args arguments) {
  throw Error(fault, fmt::vformat(format, arguments));
}

Error CurrentError() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Fault::kOutOfMemory, "out of host memory"};
  } catch (const std::length_error&) {
    return {Fault::kOutOfMemory, "out of host memory"};
  } catch (const std::exception& error) {
    return {Fault::kInternal, error.what()};
  }
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 256;
  return fmt::format("{:?}{}", text.substr(0, kLongest), text.size() > kLongest ? "..." : "");
}

}  // namespace foothill
