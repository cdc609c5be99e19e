add_subdirectory(Load)
