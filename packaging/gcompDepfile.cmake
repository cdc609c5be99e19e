# cmake -DDEPFILE=<file> -DGENERATOR=<name> -P gcompDepfile.cmake
#
# Takes out of a depfile what is meant for Make and would mislead CMake.

file(READ "${DEPFILE}" rule)

# A target with `=` is there twice, first as only Make reads it.
string(REGEX REPLACE "^[^\n]*\\$\\(strip =\\)[^\n]*\n +" "" rule "${rule}")

# CMake copies paths into its Makefiles without the escapes for `:`, `|` and a
# final `&`, and the next build would stop there. A file that does not exist
# takes the place of such a one.
if(GENERATOR MATCHES "Makefiles" AND rule MATCHES "\\\\[:|]|&( \\\\)?\n")
  string(REGEX REPLACE "\\\\[:|]" "-unnamed-" rule "${rule}")
  string(REGEX REPLACE "&( \\\\\n|\n)" "-unnamed-\\1" rule "${rule}")
  message(WARNING "A file that the model reads has ':', '|' or a final '&' in "
    "its path, which CMake's Makefiles cannot hold. The model will be compiled "
    "on every build, until that file is renamed.")
endif()

file(WRITE "${DEPFILE}" "${rule}")
