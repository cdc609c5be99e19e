find_package(Protobuf REQUIRED)
protobuf_generate_cpp(messageSources messageHeaders Messages.proto)

gcomp_add_library(GcompImportONNX GcompImportTensorFiles protobuf::libprotobuf)
target_sources(GcompImportONNX PRIVATE ${messageSources})
target_include_directories(GcompImportONNX SYSTEM PRIVATE
  ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${messageSources} PROPERTIES COMPILE_OPTIONS -w)
