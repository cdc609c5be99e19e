#!/bin/sh
# Each file in the folder $1 must be refused as wrong input, with the message
# that its own CHECK lines give.
set -u
result=0
for file in "$1"/*; do
  gcomp "$file" --emit mlir -o "$1.out" 2>"$1.err"
  status=$?
  if [ $status -ne 1 ]; then
    echo "$file: exit status $status"
    result=1
  fi
  FileCheck "$file" <"$1.err" || result=1
done
exit $result
