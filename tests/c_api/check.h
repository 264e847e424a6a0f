/* The harness of the C API's tests. A failed check ends the running test. */
#ifndef CHECK_H
#define CHECK_H

#include <headrace.h>

/* Where models and feeders are put: the program's argument. */
extern const char* device;

void run_test(const char* name, void (*test)(void));
void check_true(const char* file, int line, const char* what, int holds);
void check_status(const char* file, int line, const char* what, hr_status actual,
                  hr_status expected, const char* phrase);

#define RUN(test) run_test(#test, test)
#define CHECK(condition) check_true(__FILE__, __LINE__, #condition, (condition) ? 1 : 0)
#define OK(call) check_status(__FILE__, __LINE__, #call, call, HR_OK, NULL)

/* The call must return `status`, with a message that contains `phrase`. */
#define FAILS(status, phrase, call) check_status(__FILE__, __LINE__, #call, call, status, phrase)

void run_bad_input_tests(void);
void run_cancelling_tests(void);
void run_checkpoint_tests(void);
void run_debugging_tests(void);
void run_custom_op_tests(void);
void run_decoder_tests(void);
void run_dlpack_tests(void);
void run_feeding_tests(void);
void run_derived_sources_tests(void);
void run_graph_tests(void);
void run_handle_tests(void);
void run_losses_tests(void);
void run_model_file_tests(void);
void run_op_helpers_tests(void);
void run_image_layers_tests(void);
void run_predictor_tests(void);
void run_profile_tests(void);
void run_quantization_tests(void);
void run_sequence_layers_tests(void);
void run_recurrent_tests(void);
void run_tensor_tests(void);
void run_training_tests(void);

#endif
