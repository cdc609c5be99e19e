add_subdirectory(JSON)
add_subdirectory(Load)
add_subdirectory(ONNX)
add_subdirectory(Text)
