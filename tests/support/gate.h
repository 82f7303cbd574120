#pragma once

#include "support/block_sparse_call.h"

namespace foothill::test {

// Holds streams back until it opens, so that tests of asynchrony need no timing. Behind it is a stream with many
// seconds of work, which Open cancels.
class Gate {
 public:
  Gate();
  Gate(const Gate&) = delete;
  Gate& operator=(const Gate&) = delete;
  ~Gate() { Open(); }

  void Hold(aclrtStream stream) const;
  void Open();

 private:
  BlockSparseCall call_;
  aclrtStream busy_ = nullptr;
  aclrtEvent done_ = nullptr;
};

}  // namespace foothill::test
