/* predict_loop MODEL INPUT_LENGTH SECONDS times a predictor's requests, once for each line that it
 * reads. The model takes floats, and gives one. */

#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

#include "../clock.h"

static void check(hr_status status) {
  if (status == HR_OK) return;
  fprintf(stderr, "%s\n", hr_last_error());
  exit(1);
}

static double calls_per_second(const hr_predictor* predictor, const hr_buffer* input,
                               hr_buffer* output, double seconds) {
  const double start = now();
  double calls = 0;
  do {
    for (int i = 0; i < 100; ++i) check(hr_predictor_run(predictor, input, 1, output, 1, NULL));
    calls += 100;
  } while (now() - start < seconds);
  return calls / (now() - start);
}

int main(int argc, char** argv) {
  const int64_t length = argc == 4 ? strtoll(argv[2], NULL, 10) : 0;
  float* x = length > 0 ? malloc((size_t)length * sizeof *x) : NULL;
  if (x == NULL) {
    fprintf(stderr, "usage: predict_loop MODEL INPUT_LENGTH SECONDS\n");
    return 2;
  }
  for (int64_t i = 0; i < length; ++i) x[i] = 0.5F;
  float y = 0;
  const hr_buffer input = {sizeof input, x, length, HR_FLOAT32};
  hr_buffer output = {sizeof output, &y, 1, HR_FLOAT32};
  hr_model* model;
  hr_predictor* predictor;
  check(hr_model_load(argv[1], "cpu", &model));
  check(hr_predictor_create(model, NULL, 0, &predictor));

  const double seconds = strtod(argv[3], NULL);
  while (getchar() == '\n') {
    const double rate = calls_per_second(predictor, &input, &output, seconds);
    printf("{\"calls_per_second\": %.0f, \"answer\": %.9g}\n", rate, y);
    fflush(stdout);
  }

  hr_predictor_release(predictor);
  hr_model_release(model);
  free(x);
  return 0;
}
