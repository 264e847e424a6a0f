/* soak DEVICE SECONDS [SEED]. The seed decides what each thread does, but not how they interleave.
 */

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "soak.h"

enum { THREADS = 4, MOST_ACTIVITIES = 32, PATIENCE_SECONDS = 240 };

typedef struct Worker {
  pthread_t thread;
  int index;
  Dice dice;
  int64_t done[MOST_ACTIVITIES];
} Worker;

const char* device;

static double deadline;

void check_true(const char* file, int line, const char* what, int holds) {
  if (holds) return;
  fprintf(stderr, "%s:%d: %s\n", file, line, what);
  abort();
}

void check_status(const char* file, int line, const char* what, hr_status actual,
                  hr_status expected, const char* phrase) {
  if (actual == expected && (!phrase || strstr(hr_last_error(), phrase))) return;
  fprintf(stderr, "got status %d \"%s\"\n", actual, hr_last_error());
  check_true(file, line, what, 0);
}

int roll(Dice* dice, int least, int most) {
  dice->state = dice->state * 6364136223846793005U + 1442695040888963407U;
  return least + (int)((dice->state >> 33) % (uint64_t)(most - least + 1));
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static int choose(Dice* dice) {
  int total = 0;
  for (int i = 0; i < activity_count; ++i) total += activities[i].weight;
  int chosen = 0;
  for (int left = roll(dice, 1, total); left > activities[chosen].weight; ++chosen) {
    left -= activities[chosen].weight;
  }
  return chosen;
}

static void perform(Worker* worker, int activity) {
  activities[activity].run(&worker->dice);
  ++worker->done[activity];
}

static void* work(void* argument) {
  Worker* worker = argument;
  /* However slow the machine, each activity has one turn. */
  for (int i = worker->index; i < activity_count; i += THREADS) perform(worker, i);
  while (now() < deadline) perform(worker, choose(&worker->dice));
  return NULL;
}

static int64_t bytes_in_use(const char* where) {
  hr_memory_stats stats = {.struct_size = sizeof stats};
  OK(hr_device_synchronize(where));
  OK(hr_device_memory_stats(where, &stats));
  return stats.bytes_in_use;
}

/* A feeder's thread may outlive its handle for a moment. */
static void check_that_nothing_is_held(void) {
  const double limit = now() + 10;
  while ((bytes_in_use(device) || bytes_in_use("cpu") || borrowed_buffers()) && now() < limit) {
    usleep(10000);
  }
  CHECK(borrowed_buffers() == 0);
  CHECK(bytes_in_use(device) == 0);
  CHECK(bytes_in_use("cpu") == 0);
}

int main(int argc, char** argv) {
  if (argc < 3) {
    fputs("usage: soak DEVICE SECONDS [SEED]\n", stderr);
    return 2;
  }
  device = argv[1];
  const double seconds = strtod(argv[2], NULL);
  const unsigned long long seed = argc > 3 ? strtoull(argv[3], NULL, 10) : (uint64_t)time(NULL);
  printf("%g s on %s, with seed %llu\n", seconds, device, seed);
  fflush(stdout);
  alarm((unsigned)seconds + PATIENCE_SECONDS); /* Ends a deadlock. */

  char folder[] = "soak-XXXXXX";
  static Worker workers[THREADS];
  Dice dice = {seed};
  CHECK(activity_count <= MOST_ACTIVITIES);
  CHECK(mkdtemp(folder));
  open_world(&dice, folder);
  deadline = now() + seconds;
  for (int i = 0; i < THREADS; ++i) {
    workers[i].index = i;
    workers[i].dice.state = (uint64_t)roll(&dice, 0, 1 << 30);
    CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
  }
  for (int i = 0; i < THREADS; ++i) CHECK(pthread_join(workers[i].thread, NULL) == 0);
  close_world();
  clear_shelf();
  check_that_nothing_is_held();
  CHECK(rmdir(folder) == 0);

  for (int activity = 0; activity < activity_count; ++activity) {
    long long done = 0;
    for (int i = 0; i < THREADS; ++i) done += workers[i].done[activity];
    printf("%9lld %s\n", done, activities[activity].name);
  }
  return 0;
}
