//===- ExecAttrs.td - Buffers, layouts and schedules -------*- tablegen -*-===//

#ifndef GCOMP_DIALECT_EXEC_EXECATTRS_TD
#define GCOMP_DIALECT_EXEC_EXECATTRS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Exec_Dialect : Dialect {
  let name = "exec";
  let cppNamespace = "::gcomp::exec";
  let summary = "How a graph is executed";
  let description = [{
    The ops that code generation adds to a graph. They are no part of the stored
    formats, and may change in any release.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def Exec_ArenaAttr : AttrDef<Exec_Dialect, "Arena"> {
  let mnemonic = "arena";
  let summary = "a buffer at a byte offset in the workspace";
  let parameters = (ins "int64_t":$offset);
  let assemblyFormat = "`<` $offset `>`";
}

def Exec_ParameterAttr : AttrDef<Exec_Dialect, "Parameter"> {
  let mnemonic = "parameter";
  let summary = "one of the buffers that the caller passes";
  let parameters = (ins "int64_t":$position);
  let assemblyFormat = "`<` $position `>`";
}

// Printed as `#exec.word<name = value, ...>`, without the values that are at
// their defaults.
class Exec_Record<string name, string word, string text>
    : AttrDef<Exec_Dialect, name> {
  let mnemonic = word;
  let summary = text;
  let assemblyFormat = "`<` struct(params) `>`";
}
defvar Exec_Zero = DefaultValuedParameter<"int64_t", "0">;
defvar Exec_One = DefaultValuedParameter<"int64_t", "1">;
defvar Exec_False = DefaultValuedParameter<"bool", "false">;

class Exec_List<string element> : OptionalArrayRefParameter<element> {
  let parser = "::gcomp::exec::parseList<" # element # ">($_parser)";
  let printer = "::gcomp::exec::printList($_printer, $_self)";
}

def Exec_PanelsAttr : Exec_Record<"Panels", "panels",
    "a `[batch, k, n]` matrix stored as `[batch, panels, k, pitch]`"> {
  let description = [{
    Each panel holds `width` columns, and the last what is left. The rest of a
    panel's row is zero. Each `group` of rows is interleaved, so that its elements
    of one column lie side by side. No `i8` is further from 0 than `bound`,
    unless that is 0.
  }];
  let parameters = (ins "int64_t":$width, Exec_One:$group, Exec_Zero:$bound);
}

def Exec_IndicesAttr : Exec_Record<"Indices", "indices",
    "the indices of a gather or scatter all lie from 0 up to the axis's size"> {
  let description = [{ Within each `run` of them, they rise by `step`. }];
  let parameters = (ins Exec_One:$run, Exec_One:$step);
}

def Exec_ExtentAttr
    : Exec_Record<
          "Extent", "extent",
          "the positions that are below a run-time count, modulo `period`"> {
  let description = [{
    The count is `(size + add) / divisor * scale + offset`, where `size` is the
    kernel's `input` of that number. Of several for one period, the largest holds.
  }];
  let parameters = (ins "int64_t":$period, "int64_t":$input, Exec_Zero:$add,
      Exec_One:$divisor, Exec_One:$scale, Exec_Zero:$offset);
}

//===----------------------------------------------------------------------===//
// Loop nests
//
// A nest computes one piece of a kernel's result. It names an op of the kernel
// by its position in the body.
//===----------------------------------------------------------------------===//

def Exec_TermsAttr : Exec_Record<"Terms", "terms",
    "the order in which the terms of a sum are taken"> {
  let description = [{
    The innermost loop covers a `run` of them, or is `unrolled`, and deals them
    out to `chains` of separate sums, `turns` times on each trip. After `restart` terms, unless that is 0, a
    chain is added to a total and starts again. So rounding errors grow with the
    logarithm of the length.
  }];
  let parameters = (ins "int64_t":$run, Exec_False:$unrolled, Exec_One:$chains,
                        Exec_Zero:$restart, Exec_One:$turns);
}

def Exec_VectorsAttr : Exec_Record<"Vectors", "vectors",
    "one vector after another"> {
  let description = [{
    No vector crosses a multiple of `run` elements. A `line` of runs are windows
    that lie side by side, and a `group` of them is computed together. A unit of
    work is up to `length` elements of each run in a group.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$run, "int64_t":$length,
                        Exec_One:$line, Exec_One:$group);
}

def Exec_SquaresAttr : Exec_Record<"Squares", "squares",
    "squares of vectors, in which the `turned` views are transposed"> {
  let description = [{ The piece is a list of `height` by `run` matrices. }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$height, "int64_t":$run,
                        Exec_List<"int64_t">:$turned);
}

def Exec_RowPassAttr : Exec_Record<"RowPass", "pass", "one pass over a row"> {
  let description = [{
    It computes the op `reduction`, or without one the result, with a vector for
    each of its `terms`.
    It first reads the row's one element of the views in `perRow`. It
    leaves the ops in `kept` for later passes, at `offsets` in scratch memory.
  }];
  let parameters = (ins OptionalParameter<"std::optional<int64_t>">:$reduction,
                        "int64_t":$lanes, "TermsAttr":$terms,
                        Exec_List<"int64_t">:$perRow, Exec_List<"int64_t">:$kept,
                        Exec_List<"int64_t">:$offsets);
}

def Exec_RowsAttr : Exec_Record<"Rows", "rows",
    "`count` rows, each through all `passes`"> {
  let parameters = (ins "int64_t":$count, Exec_List<"RowPassAttr">:$passes);
}

def Exec_ShortTileAttr
    : Exec_Record<"ShortTile", "short",
                  "a tile for the last `rows` that are needed of a line"> {
  let parameters = (ins "int64_t":$rows, "TermsAttr":$terms);
}

def Exec_TilesAttr : Exec_Record<"Tiles", "tiles",
    "a product in register tiles of `rows` by `columns`"> {
  let description = [{
    No tile crosses a multiple of `line` rows. Each of the `terms` is `depth`
    steps of k, which share a vector. A `block` of tiles, one below the other,
    uses a panel before the next does, and may `prefetch` that. The outermost
    loop is over the batch, or with `blocksFirst` over the blocks. For a tile of
    more than `inlineRows`, the epilogue is a loop. Where a line ends at a run-time
    count, its last tile is the first of `shortTiles` that is tall enough. A
    `turned` panel is first transposed into scratch memory.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$rows, "int64_t":$columns,
      "int64_t":$line, "TermsAttr":$terms, Exec_One:$depth, "int64_t":$block,
      Exec_False:$prefetch, Exec_False:$blocksFirst, Exec_One:$inlineRows,
      Exec_List<"ShortTileAttr">:$shortTiles, Exec_False:$turned);
}

def Exec_AttendAttr : Exec_Record<"Attend", "attend",
    "attention for `vectors` of queries at once, on a `block` of keys at a time"> {
  let description = [{
    The sums for a `tile` of keys, or of the values' columns, stay in registers.
    Values may be fetched ahead, while their scores are computed. Where there are
    lanes enough, each query takes `spread` of them, for as many elements at once.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$vectors, "int64_t":$tile,
                        "int64_t":$block, "int64_t":$spread, Exec_False:$prefetch);
  let extraClassDeclaration = [{
    int64_t getRows() const { return getLanes() * getVectors(); }
  }];
}

def Exec_WalksAttr : Exec_Record<"Walks", "walks",
    "`lanes` walks through trees at a time"> {
  let description = [{
    A `block` of rows goes through one tree after another. Each row that is left
    over takes a lane for each of several trees.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$block);
}

def Exec_SortAttr : Exec_Record<"Sort", "sort",
    "a selection, with room for `capacity` items of a line"> {
  let description = [{
    Items are inserted in order, or with `radix` collected and then sorted by
    digits. Vectors go along a line, or `across` as many lines as they have
    lanes.
  }];
  let parameters = (ins "int64_t":$lanes, "int64_t":$capacity,
                        Exec_False:$across, Exec_False:$radix);
}

def Exec_BandsAttr : Exec_Record<"Bands", "bands",
    "the kernels of the body take turns"> {
  let description = [{
    A band is `height` steps of the last. The results of the others lie in rings,
    at `offsets` in scratch memory.
  }];
  let parameters = (ins "int64_t":$height, Exec_List<"int64_t">:$offsets);
}

def Exec_OwnAttr : AttrDef<Exec_Dialect, "Own"> {
  let mnemonic = "own";
  let summary = "the one order that the kernel's main op has an emitter for";
}

//===----------------------------------------------------------------------===//
// Schedules
//===----------------------------------------------------------------------===//

def Exec_ScheduleAttr : Exec_Record<"Schedule", "schedule",
    "how a kernel is emitted"> {
  let description = [{
    There is a nest for each piece of the result. Code that has no lanes of its
    own uses vectors of `vectorBytes`, or none for 0. The work is split into at
    most `tasks`, each with `scratch` bytes. A `tiny` kernel is inlined in loops.
  }];
  let parameters = (ins Exec_List<"::mlir::Attribute">:$nests,
                        Exec_Zero:$vectorBytes, Exec_One:$tasks,
                        Exec_Zero:$scratch, Exec_False:$tiny);
}

#endif // GCOMP_DIALECT_EXEC_EXECATTRS_TD
