// Runs a model through llama.cpp's public interface. tests/llama/build compiles it, since it needs llama.cpp's headers.
//
//   driver quantize FROM TO Q8_0|Q4_0|F32
//   driver run MODEL TEXT DEVICES THREADS FLASH_ATTENTION     With 0 devices it runs on llama.cpp's CPU backend.
//
// A run answers each line of its input with a number:
//
//   forget                 Goes back to the start of the text.
//   score COUNT BATCH      The perplexity of the text's next tokens, taken that many at a time.
//   time COUNT BATCH       The seconds that they take, with logits only for the last of each batch.
//   back COUNT             Forgets the latest tokens.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "ggml-cpu.h"
#include "llama.h"

namespace {

constexpr int kContextTokens = 4608;

void Require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "driver: cannot %s\n", what);
  std::exit(EXIT_FAILURE);
}

llama_model* LoadModel(const char* path, int device_count) {
  std::vector<ggml_backend_dev_t> devices;
  for (int index = 0; index < device_count; ++index) {
    devices.push_back(ggml_backend_dev_by_name(("CANN" + std::to_string(index)).c_str()));
    Require(devices.back() != nullptr, "find a CANN device");
  }
  devices.push_back(nullptr);
  llama_model_params parameters = llama_model_default_params();
  parameters.devices = devices.data();
  parameters.n_gpu_layers = device_count > 0 ? -1 : 0;
  parameters.no_host = device_count == 0;  // so that the CPU backend repacks its weights
  llama_model* const model = llama_model_load_from_file(path, parameters);
  Require(model != nullptr, "load the model");
  return model;
}

class Session {
 public:
  Session(const char* model_path, const char* text_path, int devices, int threads, bool flash_attention)
      : model_(LoadModel(model_path, devices)) {
    llama_context_params parameters = llama_context_default_params();
    parameters.n_ctx = parameters.n_batch = kContextTokens;
    parameters.n_threads = parameters.n_threads_batch = threads;
    parameters.flash_attn_type = flash_attention ? LLAMA_FLASH_ATTN_TYPE_ENABLED : LLAMA_FLASH_ATTN_TYPE_DISABLED;
    parameters.op_offload = devices > 0;
    context_ = llama_init_from_model(model_, parameters);
    Require(context_ != nullptr, "make a context");
    ggml_threadpool_params pool = ggml_threadpool_params_default(threads);
    pool_ = ggml_threadpool_new(&pool);
    llama_attach_threadpool(context_, pool_, nullptr);
    batch_ = llama_batch_ext_init(context_);

    std::string text;
    std::getline(std::ifstream(text_path), text, '\0');
    tokens_.resize(text.size() + 2);
    const int count = llama_tokenize(llama_model_get_vocab(model_), text.data(), static_cast<int>(text.size()),
                                     tokens_.data(), static_cast<int>(tokens_.size()), true, false);
    Require(count > kContextTokens, "find enough tokens in the text");
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  ~Session() {
    llama_batch_ext_free(batch_);
    llama_free(context_);
    llama_model_free(model_);
    ggml_threadpool_free(pool_);
  }

  void Back(int count) {
    position_ = std::max(position_ - count, 0);
    llama_memory_seq_rm(llama_get_memory(context_), 0, position_, -1);
  }

  double Perplexity(int count, int batch) {
    double surprise = 0;
    for (int done = 0; done < count; done += batch) {
      Process(batch, /*all_logits=*/true);
      for (int row = 0; row < batch; ++row) {
        surprise += Surprise(llama_get_logits_ith(context_, row), tokens_[position_ - batch + row + 1]);
      }
    }
    return std::exp(surprise / count);
  }

  double Seconds(int count, int batch) {
    const auto start = std::chrono::steady_clock::now();
    for (int done = 0; done < count; done += batch) Process(batch, /*all_logits=*/false);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

 private:
  void Process(int count, bool all_logits) {
    Require(count > 0 && position_ + count <= kContextTokens, "fit those tokens in the context");
    llama_batch_ext_clear(batch_);
    for (int row = 0; row < count; ++row, ++position_) {
      llama_batch_ext_add_token(batch_, 0, tokens_[position_]);
      llama_batch_ext_set_pos(batch_, row, &position_);
      llama_batch_ext_set_output_logits(batch_, row, all_logits || row == count - 1);
    }
    Require(llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch_) == 0, "process a batch");
    llama_synchronize(context_);
  }

  double Surprise(const float* logits, llama_token next) const {
    const float* const end = logits + llama_vocab_n_tokens(llama_model_get_vocab(model_));
    const float highest = *std::max_element(logits, end);
    double sum = 0;
    for (const float* logit = logits; logit != end; ++logit) sum += std::exp(*logit - highest);
    return std::log(sum) + highest - logits[next];
  }

  llama_model* model_;
  llama_context* context_;
  ggml_threadpool* pool_;
  llama_batch_ext* batch_;
  std::vector<llama_token> tokens_;
  llama_pos position_ = 0;
};

void Answer(Session& session) {
  for (std::string command; std::cin >> command;) {
    int count = kContextTokens;
    int batch = 0;
    double answer = 0;
    if (command == "forget" || (command == "back" && std::cin >> count)) {
      session.Back(count);
    } else {
      Require((command == "score" || command == "time") && std::cin >> count >> batch, "understand a request");
      answer = command == "score" ? session.Perplexity(count, batch) : session.Seconds(count, batch);
    }
    std::printf("%.9g\n", answer);
    std::fflush(stdout);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto only_errors = [](ggml_log_level level, const char* text, void* /*nothing*/) {
    if (level == GGML_LOG_LEVEL_ERROR) std::fputs(text, stderr);
  };
  llama_log_set(only_errors, nullptr);
  llama_backend_init();
  const std::map<std::string, llama_ftype> formats = {
      {"Q8_0", LLAMA_FTYPE_MOSTLY_Q8_0}, {"Q4_0", LLAMA_FTYPE_MOSTLY_Q4_0}, {"F32", LLAMA_FTYPE_ALL_F32}};
  if (words.size() == 4 && words[0] == "quantize" && formats.count(words[3]) != 0) {
    llama_model_quantize_params parameters = llama_model_quantize_default_params();
    parameters.ftype = formats.at(words[3]);
    parameters.allow_requantize = true;
    Require(llama_model_quantize(argv[2], argv[3], &parameters) == 0, "quantize the model");
    return 0;
  }
  Require(words.size() == 6 && words[0] == "run", "understand the arguments");
  Session session(argv[2], argv[3], std::stoi(words[3]), std::stoi(words[4]), words[5] == "1");
  Answer(session);
}
