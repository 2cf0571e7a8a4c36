#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void check_eager_operations(const char* device);
void check_language_model_operations(const char* device);
void check_shapeless_function(const char* device);
void check_prepared_function(const char* device);
void check_callers_memory(const char* device);
void check_table_without_a_device(const char* device);
void check_structs_that_grew(const char* device);
void check_quantized_weights(const char* device);
void check_transforms(const char* device);
void check_errors(const char* device);
void release_kept(void);

/* Fails the running GoogleTest test. */
void report_failure(const char* file, int line, const char* message);

#ifdef __cplusplus
}
#endif
