# The command's code on top of the internal library, so that it sees the tests' faulty devices.
if(TARGET samebits_cli)
  find_package(nlohmann_json CONFIG REQUIRED)
  add_dependencies(test_audit samebits_cli)
  target_include_directories(test_audit PRIVATE ${PROJECT_SOURCE_DIR}/cli)
  target_link_libraries(test_audit PRIVATE $<TARGET_FILE:samebits_cli> samebits_internal nlohmann_json::nlohmann_json)
  target_compile_definitions(test_audit PRIVATE SAMEBITS_HAS_COMMAND)
endif()
