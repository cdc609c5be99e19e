add_subdirectory(Dialect)
add_subdirectory(Support)
add_subdirectory(Import)
add_subdirectory(Transforms)
