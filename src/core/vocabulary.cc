#include "core/vocabulary.h"

#include <algorithm>
#include <utility>

namespace foothill {
namespace {

thread_local const Vocabulary* newest_vocabulary = nullptr;

}  // namespace

Vocabulary::Vocabulary(std::string_view entries) : entries_(entries), older_(std::exchange(newest_vocabulary, this)) {}

Vocabulary::~Vocabulary() { newest_vocabulary = older_; }

std::string_view Named(std::string_view word) {
  for (const Vocabulary* each = newest_vocabulary; each != nullptr; each = each->older_) {
    for (std::string_view rest = each->entries_; !rest.empty();) {
      const std::string_view entry = rest.substr(0, rest.find(','));
      if (entry.starts_with(word) && entry.substr(word.size()).starts_with('=')) return entry.substr(word.size() + 1);
      rest.remove_prefix(std::min(entry.size() + 1, rest.size()));
    }
  }
  return word;
}

}  // namespace foothill
