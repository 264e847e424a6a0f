/* Tests the C API as a C99 client: c_api_tests DEVICE [PART_OF_A_NAME | =NAME | --list] */

#include <setjmp.h>
#include <stdio.h>
#include <string.h>

#include "check.h"

const char* device;

static const char* wanted;
static int listing;
static jmp_buf end_of_test;
static int passed;
static int failed;

void run_test(const char* name, void (*test)(void)) {
  if (listing) {
    puts(name);
    return;
  }
  if (wanted[0] == '=' ? strcmp(name, wanted + 1) != 0 : !strstr(name, wanted)) return;
  printf("RUN %s\n", name);
  fflush(stdout); /* The last name is then that of a test that hangs or crashes. */
  if (setjmp(end_of_test) == 0) {
    test();
    ++passed;
  } else {
    fprintf(stderr, "FAILED %s\n", name);
    ++failed;
  }
}

void check_true(const char* file, int line, const char* what, int holds) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s\n", file, line, what);
  longjmp(end_of_test, 1);
}

void check_status(const char* file, int line, const char* what, hr_status actual,
                  hr_status expected, const char* phrase) {
  if (actual == expected && (!phrase || strstr(hr_last_error(), phrase))) return;
  fprintf(stderr, "got status %d \"%s\", wanted %d \"%s\"\n", actual,
          actual == HR_OK ? "" : hr_last_error(), expected, phrase ? phrase : "");
  check_true(file, line, what, 0);
}

int main(int argc, char** argv) {
  device = argc > 1 ? argv[1] : "cpu";
  wanted = argc > 2 ? argv[2] : "";
  listing = strcmp(wanted, "--list") == 0;
  run_tensor_tests();
  run_dlpack_tests();
  run_graph_tests();
  run_op_helpers_tests();
  run_custom_op_tests();
  run_recurrent_tests();
  run_decoder_tests();
  run_predictor_tests();
  run_feeding_tests();
  run_derived_sources_tests();
  run_training_tests();
  run_sequence_layers_tests();
  run_losses_tests();
  run_model_file_tests();
  run_image_layers_tests();
  run_profile_tests();
  run_quantization_tests();
  run_debugging_tests();
  run_checkpoint_tests();
  run_cancelling_tests();
  run_handle_tests();
  run_bad_input_tests();
  if (listing) return 0;
  printf("%d passed, %d failed\n", passed, failed);
  return failed > 0 || passed == 0;
}
