//===- Remarks.h - What passes tell the user under --remarks ----*- C++ -*-===//
//
// A thin layer over MLIR's remark engine. While remarks are off, a remark costs
// one test and its text is not formatted.
//
//===----------------------------------------------------------------------===//

#ifndef GCOMP_SUPPORT_REMARKS_H
#define GCOMP_SUPPORT_REMARKS_H

#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Remarks.h"
#include "llvm/Support/FormatVariadic.h"

namespace gcomp {

/// Whether it is worth working out what a remark would say.
inline bool remarksEnabled(mlir::MLIRContext *context) {
  return context->getRemarkEngine() != nullptr;
}

/// Says what `pass` did at `loc`. `format` is as for llvm::formatv.
template <typename... Values>
void remarkDone(mlir::Location loc, llvm::StringRef pass, const char *format,
                const Values &...values) {
  auto options = mlir::remark::RemarkOpts::name(pass).category(pass);
  if (auto remark = mlir::remark::passed(loc, options))
    remark << llvm::formatv(format, values...).str();
}

/// Says what `pass` did not do at `loc`, and why.
template <typename... Values>
void remarkMissed(mlir::Location loc, llvm::StringRef pass, const char *format,
                  const Values &...values) {
  auto options = mlir::remark::RemarkOpts::name(pass).category(pass);
  if (auto remark = mlir::remark::missed(loc, options))
    remark << llvm::formatv(format, values...).str();
}

/// Turns every remark into a diagnostic of `context`: `TEXT [PASS]`.
inline void enableRemarks(mlir::MLIRContext &context) {
  struct Streamer : mlir::remark::detail::MLIRRemarkStreamerBase {
    void streamOptimizationRemark(
        const mlir::remark::detail::Remark &remark) override {
      mlir::InFlightDiagnostic text = mlir::emitRemark(remark.getLocation());
      for (const auto &part : remark.getArgs())
        text << part.val;
      text << " [" << remark.getCategoryName() << "]";
    }
  };
  mlir::remark::RemarkCategories categories;
  categories.passed = categories.missed = ".*";
  // Only a streamer that opens a file can fail.
  (void)mlir::remark::enableOptimizationRemarks(
      context, std::make_unique<Streamer>(),
      std::make_unique<mlir::remark::RemarkEmittingPolicyAll>(), categories);
}

} // namespace gcomp

#endif // GCOMP_SUPPORT_REMARKS_H
