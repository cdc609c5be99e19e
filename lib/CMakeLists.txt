add_subdirectory(Dialect)
