/* Trains a small network on Fashion-MNIST: fashion_mnist FOLDER [EPOCHS] [PARAMETERS_FILE] */

#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

#include "classifier.h"

/* Prints each epoch's loss, and returns samples a second. */
static double fit(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs) {
  hr_job* job;
  hr_progress progress = {.struct_size = sizeof progress};
  check(hr_trainer_begin_fit(trainer, feeder, epochs, &job));
  while (!progress.finished) {
    check(hr_job_advance(job, &progress));
    if (progress.epoch_finished)
      printf("epoch %d loss %.4f\n", (int)progress.epoch + 1, progress.loss);
  }
  hr_job_release(job);
  return (double)progress.samples / progress.seconds;
}

/* Writes the raw float32 values in the model's order. Returns whether that worked. */
static int save_parameters(const hr_model* model, const char* path) {
  FILE* file = fopen(path, "wb");
  if (!file) return 0;
  hr_tensor_map* parameters;
  int64_t count;
  int written = 1;
  check(hr_model_parameters(model, &parameters));
  check(hr_tensor_map_size(parameters, &count));
  for (int64_t i = 0; i < count; ++i) {
    const char* name;
    hr_tensor* tensor;
    hr_tensor_info info = {.struct_size = sizeof info};
    check(hr_tensor_map_name(parameters, i, &name));
    check(hr_tensor_map_get(parameters, name, &tensor));
    check(hr_tensor_get_info(tensor, &info));
    written &= fwrite(info.data, (size_t)info.bytes, 1, file) == 1;
    hr_tensor_release(tensor);
  }
  hr_tensor_map_release(parameters);
  return fclose(file) == 0 && written;
}

int main(int argc, char** argv) {
  char* rest = "";
  const int64_t epochs = argc > 2 ? strtoll(argv[2], &rest, 10) : 10;
  if (argc < 2 || argc > 4 || epochs < 1 || *rest) {
    fprintf(stderr, "usage: fashion_mnist FOLDER [EPOCHS] [PARAMETERS_FILE]\n");
    return 2;
  }
  hr_feeder* train = create_feeder(argv[1], "train", 64, "cpu");
  hr_feeder* test = create_feeder(argv[1], "t10k", 64, "cpu");
  hr_model* model = create_model("cpu");
  hr_trainer* trainer = create_trainer(model);

  const double rate = fit(trainer, train, epochs);
  double accuracy;
  check(hr_trainer_evaluate(trainer, test, (const char*[]){"accuracy"}, 1, &accuracy));
  printf("test accuracy %.4f\n%.0f samples/s\n", accuracy, rate);

  const int failed = argc > 3 && !save_parameters(model, argv[3]);
  if (failed) perror(argv[3]);
  hr_trainer_release(trainer);
  hr_model_release(model);
  hr_feeder_release(test);
  hr_feeder_release(train);
  return failed;
}
