add_subdirectory(JSON)
add_subdirectory(Load)
add_subdirectory(Text)
