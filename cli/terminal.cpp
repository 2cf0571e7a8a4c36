#include "terminal.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <utility>

namespace samebits::cli {
namespace {

constexpr const char* kClearLine = "\r\033[K";

}  // namespace

void print_table(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::size_t padding = i + 1 < row.size() ? widths[i] - row[i].size() : 0;
      std::cout << "  " << row[i] << std::string(padding, ' ');
    }
    std::cout << '\n';
  }
}

ProgressBar::ProgressBar(std::string label)
    : label_(std::move(label)), is_visible_(::isatty(STDERR_FILENO) != 0) {}

ProgressBar::~ProgressBar() {
  if (is_visible_) std::cerr << kClearLine;
}

void ProgressBar::show(int done, int total) const {
  if (!is_visible_) return;
  constexpr int kWidth = 40;
  const int filled = total > 0 ? kWidth * done / total : kWidth;
  std::cerr << kClearLine << label_ << " [" << std::string(filled, '#') << std::string(kWidth - filled, '.')
            << "] " << done << '/' << total;
}

}  // namespace samebits::cli
