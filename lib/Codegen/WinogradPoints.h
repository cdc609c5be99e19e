//===- WinogradPoints.h - Where F(4x4, 3x3) interpolates --------*- C++ -*-===//

#ifndef GCOMP_LIB_CODEGEN_WINOGRADPOINTS_H
#define GCOMP_LIB_CODEGEN_WINOGRADPOINTS_H

namespace gcomp {

/// Beside 0 and infinity, the points are these two and their negatives. The
/// textbook's 1 and 2 give several times the rounding error.
constexpr double winogradNear = 0.625;
constexpr double winogradFar = 1.5;

} // namespace gcomp

#endif // GCOMP_LIB_CODEGEN_WINOGRADPOINTS_H
