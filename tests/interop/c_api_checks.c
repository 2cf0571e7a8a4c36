/* The C API, used from C. c_api_test.cpp runs these checks. */
#include "c_api_checks.h"

#include <string.h>

#include "samebits/samebits.h"

#define CHECK(condition) ((condition) ? (void)0 : report_failure(__FILE__, __LINE__, #condition))
#define CHECK_OK(call) \
  ((call) == SAMEBITS_OK ? (void)0 : report_failure(__FILE__, __LINE__, samebits_last_error()))
#define CHECK_FAILS(call, status, text) \
  CHECK((call) == (status) && strstr(samebits_last_error(), text) != NULL)

/* A list and its length, as two arguments. */
#define VALUES(...) \
  (const samebits_value*[]){__VA_ARGS__}, sizeof((const samebits_value*[]){__VA_ARGS__}) / sizeof(void*)
#define APPLY(name, ...) apply(name, VALUES(__VA_ARGS__))
#define LIST(...) keep(samebits_list(VALUES(__VA_ARGS__)))
#define INTEGER(value) keep(samebits_integer(value))
#define TEXT(value) keep(samebits_text(value))
#define NONE keep(samebits_none())

/* Handles are released together at the end of each check. */
static samebits_value* kept[256];
static size_t kept_count;

static samebits_value* keep(samebits_value* value) { return kept[kept_count++] = value; }

void release_kept(void) {
  while (kept_count > 0) samebits_release(kept[--kept_count]);
}

static samebits_value* apply(const char* name, const samebits_value* const* arguments, size_t count) {
  samebits_value* result = NULL;
  CHECK_OK(samebits_apply(name, arguments, count, &result));
  return keep(result);
}

static samebits_value* item(const samebits_value* list, size_t index) {
  samebits_value* result = NULL;
  CHECK_OK(samebits_get_item(list, index, &result));
  return keep(result);
}

static samebits_value* one_to(int64_t count, const char* device) {
  const float elements[] = {1, 2, 3, 4, 5, 6};
  samebits_value* array = NULL;
  CHECK_OK(samebits_from_host(elements, count * sizeof(float), "float32", &count, 1, device, &array));
  return keep(array);
}

static bool holds(const samebits_value* array, const float* expected, size_t count) {
  float elements[16] = {0};
  CHECK_OK(samebits_to_host(array, elements, count * sizeof(float)));
  for (size_t i = 0; i < count; ++i) {
    if (elements[i] != expected[i]) return false;
  }
  return true;
}

#define CHECK_HOLDS(array, ...) \
  CHECK(holds(array, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}) / sizeof(float)))

void check_eager_operations(const char* device) {
  samebits_value* x = APPLY("reshape", one_to(6, device), keep(samebits_integers((int64_t[]){2, -1}, 2)));
  CHECK_HOLDS(APPLY("sum", x, INTEGER(0), keep(samebits_boolean(false)), NONE), 5, 7, 9);
  CHECK_HOLDS(APPLY("slice", x, LIST(INTEGER(-1), NONE, TEXT("..."), LIST(NONE, NONE, INTEGER(-2)))), 6, 4);
  samebits_value* twice = APPLY("full", LIST(INTEGER(2)), INTEGER(-1), TEXT("int32"));
  CHECK_HOLDS(APPLY("scatter", one_to(3, device), LIST(twice), one_to(2, device)), 1, 2, 2);
  CHECK_HOLDS(APPLY("scatter_add", x, LIST(INTEGER(0), twice), INTEGER(5)), 1, 2, 13, 4, 5, 6);
  CHECK_HOLDS(APPLY("pad", one_to(2, device), LIST(LIST(INTEGER(1), INTEGER(0))), INTEGER(9)), 9, 1, 2);
  CHECK_HOLDS(item(APPLY("unstack", x, INTEGER(1)), 2), 3, 6);
  CHECK_HOLDS(item(APPLY("top_k", x, INTEGER(2), INTEGER(-1)), 0), 3, 2, 6, 5);

  CHECK_HOLDS(APPLY("sum", x), 21);
  CHECK_HOLDS(APPLY("sum", x, INTEGER(1)), 6, 15);
  CHECK_HOLDS(APPLY("diff", x), 1, 1, 1, 1);
  CHECK_HOLDS(APPLY("arange", INTEGER(1), keep(samebits_real(3))), 1, 2);

  const char* dtype = "";
  CHECK_OK(samebits_get_text(APPLY("dtype", APPLY("astype", x, TEXT("bfloat16"), INTEGER(0))), &dtype));
  CHECK(strcmp(dtype, "bfloat16") == 0);
  size_t rank = 0;
  int64_t columns = 0;
  CHECK_OK(samebits_get_length(APPLY("shape", x), &rank));
  CHECK_OK(samebits_get_integer(item(APPLY("shape", x), 1), &columns));
  CHECK(rank == 2 && columns == 3);
}

void check_language_model_operations(const char* device) {
  samebits_value* pair = one_to(2, device);
  samebits_value* x = APPLY("stack", LIST(pair, APPLY("flip", pair)));
  CHECK_HOLDS(APPLY("layer_norm", x, NONE, pair, INTEGER(0)), 0, 3, 2, 1);
  CHECK_HOLDS(APPLY("round", APPLY("gelu", x, TEXT("tanh"))), 1, 2, 2, 1);
  CHECK_HOLDS(APPLY("round", APPLY("rope", x, INTEGER(2))), -2, 0, -2, -1);

  samebits_value* counts = APPLY("astype", x, TEXT("int32"));
  samebits_value* logits = APPLY("penalize", x, counts, INTEGER(1), APPLY("multiply", pair, INTEGER(2)));
  CHECK_HOLDS(logits, -1, -2, -6, -3);
  samebits_value* large = keep(samebits_unsigned(0x8000000000000007));
  CHECK_HOLDS(APPLY("astype", APPLY("random_key", large), TEXT("float32")), 7, 0x1p31F);
  samebits_value* key = APPLY("random_key", INTEGER(0));
  samebits_value* tokens = APPLY("sample_rows", key, logits, pair, INTEGER(1));
  CHECK_HOLDS(APPLY("astype", tokens, TEXT("float32")), 0, 1);
  CHECK_HOLDS(APPLY("log_probability", logits, tokens, pair, INTEGER(1)), 0, 0);
}

/* Gives [x * scale + len(x), max(x)], and counts its runs. */
static samebits_status scale_and_shift(void* runs, const samebits_value* const* arguments, size_t count,
                                       samebits_value** result) {
  ++*(int*)runs;
  CHECK(count == 2);
  samebits_value* length = item(APPLY("shape", arguments[0]), 0);
  samebits_value* y = APPLY("add", APPLY("multiply", arguments[0], arguments[1]), length);
  *result = samebits_list(VALUES(y, APPLY("max", arguments[0], NONE, INTEGER(0))));
  return SAMEBITS_OK;
}

void check_shapeless_function(const char* device) {
  int runs = 0;
  samebits_function* function = NULL;
  const samebits_options options = {.struct_size = sizeof options, .shapeless = true, .name = "affine"};
  CHECK_OK(samebits_compile(scale_and_shift, &runs, &options, &function));
  samebits_value* results = NULL;
  CHECK_OK(samebits_call(function, VALUES(one_to(2, device), keep(samebits_real(10))), &results));
  CHECK_HOLDS(item(keep(results), 0), 12, 22);
  CHECK_OK(samebits_call(function, VALUES(one_to(3, device), keep(samebits_real(-1))), &results));
  CHECK_HOLDS(item(keep(results), 0), 2, 1, 0);
  CHECK_HOLDS(item(results, 1), 3);

  samebits_stats stats = {.struct_size = sizeof stats};
  CHECK_OK(samebits_get_stats(function, &stats));
  CHECK(runs == 1 && stats.traces == 1);
  samebits_value* source = NULL;
  const char* text = "";
  CHECK_OK(samebits_source(function, "cuda", VALUES(one_to(3, device), keep(samebits_real(1))), &source));
  CHECK_OK(samebits_get_text(keep(source), &text));
  CHECK(strstr(text, "__global__") != NULL);
  samebits_value* explanation = NULL;
  CHECK_OK(samebits_explain(function, VALUES(one_to(3, device), keep(samebits_real(1))), &explanation));
  CHECK_OK(samebits_get_text(keep(explanation), &text));
  CHECK(strstr(text, "affine") != NULL);
  samebits_release_function(function);
}

static samebits_status subtract(void* unused, const samebits_value* const* arguments, size_t count,
                                samebits_value** result) {
  (void)unused;
  return samebits_apply("subtract", arguments, count, result);
}

void check_prepared_function(const char* device) {
  samebits_function* function = NULL;
  const samebits_options options = {.struct_size = sizeof options, .shapeless = true};
  CHECK_OK(samebits_compile(subtract, NULL, &options, &function));
  samebits_value* x = one_to(1, device);
  /* Lengths that do not broadcast are left out. */
  samebits_bounds bounds[] = {{.argument = 0, .low = 1, .high = 6}, {.argument = 1, .low = 1, .high = 5}};
  CHECK_OK(samebits_prepare(function, VALUES(x, x), bounds, 2));
  samebits_stats before = {.struct_size = sizeof before};
  samebits_stats after = before;
  samebits_value* result = NULL;
  CHECK_OK(samebits_get_stats(function, &before));
  CHECK_OK(samebits_call(function, VALUES(one_to(3, device), x), &result));
  CHECK_HOLDS(keep(result), 0, 1, 2);
  CHECK_OK(samebits_call(function, VALUES(one_to(2, device), one_to(2, device)), &result));
  CHECK_HOLDS(keep(result), 0, 0);
  CHECK_OK(samebits_get_stats(function, &after));
  CHECK(after.traces == before.traces && after.compiles == before.compiles &&
        after.disk_hits == before.disk_hits);

  bounds[0].name = bounds[1].name = "length";
  CHECK_FAILS(samebits_prepare(function, VALUES(x, x), bounds, 2), SAMEBITS_VALUE_ERROR,
              "'length' have different");
  bounds[1].high = 6;
  CHECK_OK(samebits_prepare(function, VALUES(x, INTEGER(0)), bounds, 2));
  CHECK_FAILS(samebits_prepare(function, VALUES(x, x), NULL, 1), SAMEBITS_VALUE_ERROR, "NULL");
  samebits_release_function(function);
}

static samebits_status add_table(void* unused, const samebits_value* const* arguments, size_t count,
                                 samebits_value** result) {
  (void)unused, (void)count;
  return samebits_apply("add", VALUES(arguments[0], one_to(2, NULL)), result);
}

void check_table_without_a_device(const char* device) {
  samebits_function* function = NULL;
  samebits_value* result = NULL;
  CHECK_OK(samebits_compile(add_table, NULL, NULL, &function));
  CHECK_OK(samebits_call(function, VALUES(one_to(2, device)), &result));
  CHECK_HOLDS(keep(result), 2, 4);
  samebits_release_function(function);
}

/* As a program built with a later header would pass them. */
void check_structs_that_grew(const char* device) {
  struct {
    samebits_options known;
    int64_t later;
  } options = {{.struct_size = sizeof options}, 1};
  struct {
    samebits_stats known;
    int64_t later;
  } stats = {{.struct_size = sizeof stats}, 7};
  samebits_function* function = NULL;
  CHECK_FAILS(samebits_compile(subtract, NULL, &(samebits_options){0}, &function), SAMEBITS_VALUE_ERROR,
              "sizeof(samebits_options)");
  CHECK_FAILS(samebits_compile(subtract, NULL, &options.known, &function), SAMEBITS_VALUE_ERROR,
              "does not have");
  options.later = 0;
  CHECK_OK(samebits_compile(subtract, NULL, &options.known, &function));

  samebits_value* result = NULL;
  CHECK_OK(samebits_call(function, VALUES(one_to(2, device), INTEGER(1)), &result));
  keep(result);
  CHECK_FAILS(samebits_get_stats(function, &(samebits_stats){0}), SAMEBITS_VALUE_ERROR,
              "sizeof(samebits_stats)");
  CHECK_OK(samebits_get_stats(function, &stats.known));
  CHECK(stats.known.struct_size == sizeof stats && stats.known.traces == 1 && stats.later == 0);
  samebits_release_function(function);

  /* And as one built with 0.1.0's would: what lies beyond is neither read nor written. */
  samebits_options early = {.struct_size = offsetof(samebits_options, tune), .tune = true};
  samebits_stats few = {.struct_size = offsetof(samebits_stats, tuned), .tuned = 7};
  samebits_value* many = NULL;
  CHECK_OK(samebits_apply("arange", VALUES(INTEGER(5000)), &many));
  keep(many);
  for (int is_current = 0; is_current < 2; ++is_current) {
    samebits_value* explanation = NULL;
    const char* text = "";
    if (is_current) early.struct_size = sizeof early;
    CHECK_OK(samebits_compile(subtract, NULL, &early, &function));
    CHECK_OK(samebits_explain(function, VALUES(many, INTEGER(1)), &explanation));
    CHECK_OK(samebits_get_text(keep(explanation), &text));
    CHECK((strstr(text, "tuned") != NULL) == is_current);
    CHECK_OK(samebits_get_stats(function, &few));
    CHECK(few.traces == 1 && few.tuned == 7);
    CHECK_OK(samebits_get_stats(function, &stats.known));
    CHECK(stats.known.tuned == is_current);
    samebits_release_function(function);
  }
}

void check_callers_memory(const char* device) {
  float input[] = {10, 20, 30, 40};
  float output[] = {-1, -1, -1};
  samebits_value* every_other = NULL;
  samebits_value* out = NULL;
  CHECK_OK(samebits_wrap(input, "float32", (int64_t[]){2}, (int64_t[]){2}, 1, device, &every_other));
  CHECK_OK(samebits_wrap(output, "float32", (int64_t[]){2}, NULL, 1, device, &out));
  samebits_function* function = NULL;
  CHECK_OK(samebits_compile(subtract, NULL, NULL, &function));
  CHECK_OK(samebits_call_into(function, VALUES(keep(every_other), one_to(2, device)), keep(out)));
  CHECK_OK(samebits_synchronize(device));
  CHECK(output[0] == 9 && output[1] == 28 && output[2] == -1);
  samebits_release_function(function);

  struct DLManagedTensorVersioned* tensor = NULL;
  samebits_value* shared = NULL;
  CHECK_OK(samebits_to_dlpack(every_other, NULL, &tensor));
  CHECK_OK(samebits_from_dlpack(tensor, &shared));
  input[2] = 7;
  CHECK_HOLDS(keep(shared), 10, 7);
}

static samebits_status project(void* context, const samebits_value* const* arguments, size_t count,
                               samebits_value** result) {
  (void)context;
  (void)count;
  return samebits_apply("quantized_matmul", VALUES(arguments[1], arguments[0]), result);
}

void check_quantized_weights(const char* device) {
  uint8_t block[34] = {0x00, 0x3C, 2, 3}; /* Q8_0 with a scale of 1 */
  samebits_value* bytes = NULL;
  CHECK_OK(samebits_from_host(block, sizeof block, "uint8", (int64_t[]){1, 34}, 2, "reference", &bytes));
  samebits_value* from_file = APPLY("to", APPLY("from_gguf", keep(bytes), TEXT("Q8_0")), TEXT(device));
  const char* format = NULL;
  int64_t length = 0;
  CHECK_OK(samebits_get_text(APPLY("format", from_file), &format));
  CHECK_OK(samebits_get_integer(item(APPLY("shape", from_file), 1), &length));
  CHECK(strcmp(format, "Q8_0") == 0 && length == 32);

  samebits_value* x =
      APPLY("full", LIST(INTEGER(1), INTEGER(32)), INTEGER(127), TEXT("float32"), TEXT(device));
  samebits_value* rounded = APPLY("quantize", x, TEXT("Q8_0"));
  samebits_function* function = NULL;
  samebits_value* result = NULL;
  CHECK_OK(samebits_compile(project, NULL, NULL, &function));
  CHECK_OK(samebits_call(function, VALUES(from_file, x), &result));
  CHECK_HOLDS(keep(result), 5 * 127);
  CHECK_OK(samebits_call(function, VALUES(rounded, x), &result));
  CHECK_HOLDS(keep(result), 32 * 127 * 127);
  CHECK_FAILS(samebits_call(function, VALUES(x, x), &result), SAMEBITS_TYPE_ERROR,
              "expected quantised weights");
  samebits_release_function(function);
}

/* `context` is the name of an operation. */
static samebits_status operation(void* context, const samebits_value* const* arguments, size_t count,
                                 samebits_value** result) {
  return samebits_apply(context, arguments, count, result);
}

static samebits_status pass_changes_on(void* unused, const samebits_value* const* arguments, size_t count,
                                       samebits_value** result) {
  (void)unused;
  *result = samebits_retain(arguments[count - 1]);
  return SAMEBITS_OK;
}

static samebits_status straight_through(void* context, const samebits_value* const* arguments, size_t count,
                                        samebits_value** result) {
  (void)count;
  return samebits_custom_derivative(operation, pass_changes_on, NULL, context, arguments[0], result);
}

static samebits_status is_small(void* unused, const samebits_value* const* arguments, size_t count,
                                samebits_value** result) {
  (void)unused;
  (void)count;
  return samebits_apply("less", VALUES(arguments[0], INTEGER(10)), result);
}

void check_transforms(const char* device) {
  samebits_value* x = one_to(3, device);
  samebits_value* result = NULL;
  CHECK_OK(samebits_value_and_grad(operation, "prod", x, INTEGER(0), &result));
  CHECK_HOLDS(item(item(keep(result), 0), 0), 6);
  CHECK_HOLDS(item(item(result, 1), 0), 6, 3, 2);
  CHECK_OK(samebits_vjp(operation, "square", x, x, &result));
  CHECK_HOLDS(item(item(keep(result), 1), 0), 2, 8, 18);
  CHECK_OK(samebits_jvp(straight_through, "floor", x, x, &result));
  CHECK_HOLDS(item(item(keep(result), 1), 0), 1, 2, 3);
  CHECK_OK(samebits_vmap(operation, "subtract", LIST(x, one_to(2, device)), LIST(INTEGER(0), NONE),
                         INTEGER(1), NULL, &result));
  CHECK_HOLDS(item(keep(result), 0), 0, 1, 2, -1, 0, 1);
  CHECK_OK(samebits_scan(operation, "subtract", x, x, NULL, false, &result));
  CHECK_HOLDS(item(item(keep(result), 0), 0), -5, -4, -3);
  CHECK_OK(samebits_while_loop(is_small, operation, "square", APPLY("max", x), &result));
  CHECK_HOLDS(item(keep(result), 0), 81);
  CHECK_FAILS(samebits_value_and_grad(operation, "sin", x, INTEGER(0), &result), SAMEBITS_TYPE_ERROR,
              "scalar");
  CHECK_FAILS(samebits_jvp(NULL, NULL, x, x, &result), SAMEBITS_VALUE_ERROR, "NULL");
}

void check_errors(const char* device) {
  samebits_value* x = one_to(2, device);
  samebits_value* result = NULL;
  CHECK_FAILS(samebits_apply("ad", VALUES(x, x), &result), SAMEBITS_VALUE_ERROR, "\"ad\"");
  CHECK_FAILS(samebits_apply("add", VALUES(x), &result), SAMEBITS_TYPE_ERROR, "takes 2");
  CHECK_FAILS(samebits_apply("max", VALUES(x, NONE, NONE, NONE), &result), SAMEBITS_TYPE_ERROR,
              "takes 1 to 3");
  CHECK_FAILS(samebits_apply("add", VALUES(x, TEXT("1")), &result), SAMEBITS_TYPE_ERROR, "a text");
  CHECK_FAILS(samebits_apply("add", VALUES(x, NULL), &result), SAMEBITS_VALUE_ERROR, "NULL");
  CHECK_FAILS(samebits_apply("add", VALUES(x, x), NULL), SAMEBITS_VALUE_ERROR, "NULL");
  CHECK_FAILS(samebits_apply("slice", VALUES(x, LIST(INTEGER(2))), &result), SAMEBITS_INDEX_ERROR, "2");
  CHECK_FAILS(samebits_from_host("", 1, "int16", NULL, 0, device, &result), SAMEBITS_SHAPE_ERROR, "2 bytes");
  CHECK_FAILS(samebits_from_dlpack(NULL, &result), SAMEBITS_VALUE_ERROR, "null");
  CHECK_FAILS(samebits_synchronize("abacus"), SAMEBITS_DEVICE_ERROR, "abacus");

  samebits_function* function = NULL;
  CHECK_OK(samebits_compile(subtract, NULL, NULL, &function));
  CHECK_FAILS(samebits_call(function, VALUES(x, one_to(3, device)), &result), SAMEBITS_SHAPE_ERROR, "(3");
  CHECK(result == NULL);
  CHECK_OK(samebits_call(function, VALUES(x, INTEGER(1)), &result));
  CHECK_HOLDS(keep(result), 0, 1);
  samebits_release_function(function);
}
