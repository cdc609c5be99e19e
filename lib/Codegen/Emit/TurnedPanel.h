//===- TurnedPanel.h - A transposed operand, panel by panel -----*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_EMIT_TURNEDPANEL_H
#define GCOMP_LIB_CODEGEN_EMIT_TURNEDPANEL_H

#include "Emit/TileSteps.h"

namespace gcomp {

/// The columns of a right operand that the current tiles read, which lie along
/// k in memory. They are turned into rows, at the start of the scratch memory.
class TurnedPanel {
public:
  TurnedPanel(KernelEmitter &kernel, exec::TilesAttr nest);

  /// Makes it hold the columns of `tile`, unless it does already.
  void fetch(const Tile &tile);
  /// Answers the reads of the step at `depth`.
  void offer(const Tile &tile, const Index &depth);

private:
  Index locate(const Tile &tile, const Index &depth);
  Index slot(const Index &depth) const { return depth * nest.getColumns(); }
  void turn(const Tile &tile, const Index &depths, const Index &columns);

  KernelEmitter &kernel;
  LoopBuilder &b;
  exec::TilesAttr nest;
  exec::ContractionOp matmul;
  /// `held` points to the position of the panel's first element, or to -1.
  mlir::Value buffer, held;
};

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_EMIT_TURNEDPANEL_H
