#pragma once

#include <string>
#include <vector>

namespace samebits::cli {

using Table = std::vector<std::vector<std::string>>;

/// To standard output, indented, with aligned columns.
void print_table(const Table& rows);

/// Draws on standard error if that is a terminal, and wipes itself at the end.
class ProgressBar {
 public:
  explicit ProgressBar(std::string label);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(int done, int total) const;

 private:
  std::string label_;
  bool is_visible_;
};

}  // namespace samebits::cli
