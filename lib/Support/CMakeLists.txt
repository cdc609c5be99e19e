find_package(nlohmann_json 3.11 REQUIRED)

gcomp_add_library(GcompSupport)
target_link_libraries(GcompSupport PRIVATE nlohmann_json::nlohmann_json)
