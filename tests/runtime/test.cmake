set_property(SOURCE runtime/walkthrough_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             SAMEBITS_ARCHITECTURE_PAGE="${PROJECT_SOURCE_DIR}/docs/architecture.md")
