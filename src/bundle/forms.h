#pragma once

#include <functional>
#include <span>
#include <vector>

#include "samebits/bundle.h"
#include "stored/records.h"

/// Between trees and the flat calls of a Function.
namespace samebits::bundle {

/// A container of the same kind and keys, with other items.
Tree container_like(Tree::Kind kind, std::span<const std::string> keys, std::vector<Tree> items);

/// An example call, as a signature without branches and as operands.
struct Example {
  Example(const std::string& name, const Tree& arguments, const ExportOptions& options);

  stored::Overload overload;
  std::vector<Operand> operands;
};

/// The tree with operands from the front of `rest` in place of its own.
Tree with_operands(const Tree& example, std::span<const Operand>& rest);

/// The form of a traced function's results. Their arrays go to `arrays`.
stored::Form form_of_results(const Tree& results, std::vector<Array>& arrays);

/// The other way. It takes the arrays from the front.
Tree results_of(const stored::Form& form, std::span<const Array>& arrays,
                std::span<const symbolic::Number> symbols);

/// Appends the operands of `given`, or throws an error that names the path at which it does not fit.
void match(const stored::Form& form, const Tree& given, const std::function<std::string()>& path,
           std::vector<Operand>& operands);

}  // namespace samebits::bundle
