#include "ops/attention/layout.h"

#include "core/error.h"
#include "core/vocabulary.h"

namespace foothill {

HeadsView HeadsOf(const TensorView& view, Layout layout) {
  return {view.data, layout == Layout::kTnd ? 0 : view.strides[0], view.strides[HeadAxis(layout)],
          view.strides[TokenAxis(layout)], view.strides.back()};
}

std::string_view NameOf(Layout layout) {
  return layout == Layout::kTnd ? "TND" : layout == Layout::kBnsd ? "BNSD" : "BSND";
}

void CheckLayoutRank(const TensorView& view, std::string_view name, Layout layout) {
  if (view.rank() == RankOf(layout)) return;
  Refuse("{} is {}, expected {} dims for layout {}", Named(name), ToString(view.shape), RankOf(layout), NameOf(layout));
}

Layout ParseLayout(std::string_view text, std::string_view name) {
  for (const Layout layout : {Layout::kTnd, Layout::kBnsd, Layout::kBsnd}) {
    if (text == NameOf(layout)) return layout;
  }
  Refuse("{} is {}, expected TND, BNSD or BSND", name, Quoted(text));
}

}  // namespace foothill
