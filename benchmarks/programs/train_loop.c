/* The C example's training as a loop of steps: train_loop FOLDER BATCH_SIZE EPOCHS DEVICE */

#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

#include "../../examples/c/classifier.h"
#include "../clock.h"

/* Returns once the device has finished. */
static void run_epochs(hr_trainer* trainer, hr_feeder* feeder, int64_t epochs, const char* device) {
  for (int64_t epoch = 0; epoch < epochs; ++epoch) {
    int64_t ticket;
    check(hr_feeder_begin_epoch(feeder, &ticket));
    for (;;) {
      hr_tensor_map* batch;
      check(hr_feeder_next(feeder, ticket, -1, &batch));
      if (!batch) break;
      check(hr_trainer_step(trainer, batch, NULL, 0, NULL));
      hr_tensor_map_release(batch);
    }
  }
  check(hr_device_synchronize(device));
}

int main(int argc, char** argv) {
  const int64_t epochs = argc == 5 ? strtoll(argv[3], NULL, 10) : 0;
  if (epochs < 1) {
    fprintf(stderr, "usage: train_loop FOLDER BATCH_SIZE EPOCHS DEVICE\n");
    return 2;
  }
  const char* device = argv[4];
  hr_feeder* feeder = create_feeder(argv[1], "train", strtoll(argv[2], NULL, 10), device);
  hr_model* model = create_model(device);
  hr_trainer* trainer = create_trainer(model);

  hr_feeder_stats warm_up = {.struct_size = sizeof warm_up};
  run_epochs(trainer, feeder, 1, device);
  check(hr_feeder_get_stats(feeder, &warm_up));
  const double start = now();
  run_epochs(trainer, feeder, epochs, device);
  printf("{\"samples_per_second\": %.0f}\n", (double)(warm_up.rows * epochs) / (now() - start));

  hr_trainer_release(trainer);
  hr_model_release(model);
  hr_feeder_release(feeder);
  return 0;
}
