// Runs a language model that `samebits.llm` exported, with no Python: token ids in, token ids out.
//   generate FILE DEVICE MAX_TOKENS SEED TOKEN...

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <iterator>
#include <samebits/samebits.hpp>
#include <set>
#include <span>
#include <sstream>
#include <string>
#include <vector>

namespace sb = samebits;

int main(int argc, char** argv) try {
  if (argc < 6) throw std::runtime_error("usage: generate FILE DEVICE MAX_TOKENS SEED TOKEN...");
  const auto model = sb::Bundle::load(argv[1], {.device = argv[2], .run_native_code = true});
  const sb::LoadedFunction step = model.function("step");
  const std::size_t max_tokens = std::stoul(argv[3]);
  const sb::Array seed = sb::asarray<std::uint64_t>({std::stoull(argv[4])}, model.device());
  std::vector<std::int32_t> prompt;
  for (const char* token : std::span(argv, argc).subspan(5)) prompt.push_back(std::stoi(token));
  const std::string& max_length = model.metadata().at("max_length");
  if (prompt.size() + max_tokens > std::stoul(max_length))
    throw std::runtime_error("the model was exported for at most " + max_length + " tokens");
  std::istringstream listed(model.metadata().at("stop_tokens"));
  const std::set<std::uint64_t> stops(std::istream_iterator<std::uint64_t>{listed}, {});
  step.prepare();

  sb::Tree state = model.function("start")();
  sb::Tree result;
  const auto feed = [&](const sb::Tree& tokens) {
    result = step(state, tokens, seed);
    state = result["state"];
  };
  const std::size_t chunk = std::stoul(model.metadata().at("chunk"));
  for (std::size_t first = 0; first < prompt.size(); first += chunk) {
    const std::span part = std::span(prompt).subspan(first, std::min(chunk, prompt.size() - first));
    feed(sb::asarray(std::vector(part.begin(), part.end()), model.device()));
  }
  model.device().synchronize();

  // A token goes to the next step on the device, so a GPU can run many steps ahead of the host.
  const std::size_t steps_ahead = model.device() == sb::Device() ? 1 : 16;
  const auto began = std::chrono::steady_clock::now();
  std::string record;  // each hash and its token, as a digest takes them
  std::vector<sb::Array> waiting;
  std::size_t steps = 0;
  for (bool has_stopped = false; steps < max_tokens && !has_stopped;) {
    if (steps > 0) feed(result["token"]);
    waiting.push_back(result["choice"].array());
    ++steps;
    if (steps % steps_ahead != 0 && steps < max_tokens) continue;
    for (const sb::Array& choice : std::exchange(waiting, {})) {
      const std::vector<std::uint64_t> token_and_hash = choice.to_vector<std::uint64_t>();
      record.append(reinterpret_cast<const char*>(&token_and_hash[1]), 8);
      record.append(reinterpret_cast<const char*>(token_and_hash.data()), 4);
      std::printf("%d ", static_cast<int>(token_and_hash[0]));
      has_stopped = stops.contains(token_and_hash[0]);
      if (has_stopped) break;
    }
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - began;
  std::fprintf(stderr, "%.1f tokens a second; %d kernels compiled\n",
               (static_cast<double>(steps) - 1) / time.count(), static_cast<int>(step.stats().compiles));

  std::puts("");
  std::fflush(stdout);
  FILE* digest = popen("sha256sum", "w");
  if (digest == nullptr) throw std::runtime_error("cannot run sha256sum");
  std::fwrite(record.data(), 1, record.size(), digest);
  return pclose(digest) == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
