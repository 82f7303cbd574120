#include "comm/traced_exchange.h"

#include <optional>
#include <utility>

#include "core/trace.h"

namespace foothill {
namespace {

class TracedExchange final : public Exchange {
 public:
  TracedExchange(std::unique_ptr<Exchange> exchange, const RankInfo& rank_info, bool carries_data)
      : exchange_(std::move(exchange)), rank_info_(rank_info), carries_data_(carries_data) {}

  void Send(int peer, const TensorView& from) override { exchange_->Send(peer, from); }
  void Receive(int peer, const TensorView& to) override {
    Expect(to);
    exchange_->Receive(peer, to);
  }
  void Borrow(int peer, TensorView& to) override {
    Expect(to);
    exchange_->Borrow(peer, to);
  }

  void AwaitReceives() override {
    Wait(carries_data_ ? "wait to receive" : "wait for peers", &Exchange::AwaitReceives);
    in_flight_.reset();
  }
  void GiveBack() override { exchange_->GiveBack(); }
  void AwaitSends() override { Wait(carries_data_ ? "wait to send" : "wait for peers", &Exchange::AwaitSends); }

 private:
  void Expect(const TensorView& view) {
    if (!carries_data_) return;
    if (!in_flight_) in_flight_.emplace("in flight on " + rank_info_.name, TraceSpan::Kind::kAlongside);
    in_flight_->AddBytes(view.elements() * SizeOf(view.type));
  }

  void Wait(const char* name, void (Exchange::*wait)()) {
    TraceSpan span(name);
    span.AddArgument("as", rank_info_.Describe(rank_info_.rank));
    (*exchange_.*wait)();
  }

  const std::unique_ptr<Exchange> exchange_;
  const RankInfo& rank_info_;
  const bool carries_data_;
  std::optional<TraceSpan> in_flight_;
};

}  // namespace

std::unique_ptr<Exchange> TraceExchange(std::unique_ptr<Exchange> exchange, const RankInfo& rank_info,
                                        Channel channel) {
  TraceRank(rank_info.device, rank_info.rank, rank_info.name);
  return std::make_unique<TracedExchange>(std::move(exchange), rank_info, channel == Channel::kData);
}

}  // namespace foothill
