#include "comm/rank_table.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <set>

#include "comm/transport.h"
#include "core/json_file.h"

namespace foothill {
namespace {

class RankTableReader {
 public:
  explicit RankTableReader(const char* path) : path_(path) {}

  RankTable Read() {
    const nlohmann::json root = ReadJsonFile(path_, "clusterInfo");
    if (const auto status = Text(root, "status"); status && *status != "completed") {
      Complain(fmt::format("status is {}, expected \"completed\"", Quoted(*status)));
    }
    const nlohmann::json& servers = List(root, "server_list");
    if (const auto count = Number(root, "server_count", kMostRanks); count && *count != std::ssize(servers)) {
      Complain(fmt::format("server_count is {}, but server_list has {}", *count, servers.size()));
    }
    for (const nlohmann::json& server : servers) {
      for (const nlohmann::json& device : List(server, "device")) ReadDevice(server, device, servers.size() > 1);
    }
    table_.size = std::ssize(ranks_);
    for (int rank = 0; rank < table_.size; ++rank) {
      if (!ranks_.contains(rank)) Complain(fmt::format("no device has rank_id {}", rank));
    }
    // FNV-1a, because std::hash may differ between hosts.
    table_.digest = {0xCBF29CE484222325, 0};
    for (const unsigned char letter : summary_) table_.digest[0] = (table_.digest[0] ^ letter) * 0x100000001B3;
    return table_;
  }

 private:
  [[noreturn]] void Complain(std::string_view problem) const {
    Fail(Fault::kMalformedFile, "in the rank table {}, {}", Quoted(path_), problem);
  }

  void ReadDevice(const nlohmann::json& server, const nlohmann::json& device, bool several_servers) {
    constexpr int kDefaultPort = 16666;
    const std::optional<int> rank = Number(device, "rank_id", kMostRanks - 1);
    if (!rank) Complain("a device has no rank_id");
    if (!ranks_.insert(*rank).second) Complain(fmt::format("two devices have rank_id {}", *rank));
    summary_ +=
        fmt::format("{} {} {};", *rank, Text(server, "server_id").value_or(""), Text(device, "device_id").value_or(""));
    if (*rank != 0) return;
    table_.port =
        Number(device, "host_port", 65535).value_or(Number(device, "device_port", 65535).value_or(kDefaultPort));
    if (table_.port == 0) Complain("rank 0 has port 0, expected 1 to 65535");
    if (!several_servers) return;
    // In a table from a real cluster, device_ip is the accelerator's own port and not the host's.
    for (const auto& ip : {Text(server, "host_ip"), Text(server, "server_id"), Text(device, "device_ip")}) {
      if (!table_.root_ip && ip && IsIpAddress(*ip)) table_.root_ip = ip;
    }
    if (!table_.root_ip) Complain("none of rank 0's host_ip, server_id and device_ip is an IP address");
  }

  const nlohmann::json& List(const nlohmann::json& object, const char* key) const {
    const auto found = object.find(key);
    if (found == object.end() || !found->is_array() || found->empty()) {
      Complain(fmt::format("{} is missing, empty or not a list", key));
    }
    return *found;
  }

  // Scalars are strings by the format, and often plain numbers in practice.
  std::optional<std::string> Text(const nlohmann::json& object, const char* key) const {
    const auto found = object.find(key);
    if (found == object.end()) return std::nullopt;
    if (found->is_structured()) Complain(fmt::format("{} is a list or an object, expected a string", key));
    return found->is_string() ? found->get<std::string>() : found->dump();
  }

  std::optional<int> Number(const nlohmann::json& object, const char* key, int most) const {
    const std::optional<std::string> text = Text(object, key);
    if (!text) return std::nullopt;
    int value = -1;
    const char* end = text->data() + text->size();
    if (std::from_chars(text->data(), end, value).ptr != end || value < 0 || value > most) {
      Complain(fmt::format("{} is {}, expected a whole number up to {}", key, Quoted(*text), most));
    }
    return value;
  }

  const char* path_;
  RankTable table_;
  std::set<int> ranks_;
  std::string summary_;
};

}  // namespace

RankTable ReadRankTable(const char* path) { return RankTableReader(path).Read(); }

}  // namespace foothill
