#include <pthread.h>

#include "soak.h"

enum { SHELF_PLACES = 24 };

typedef struct Shelved {
  hr_tensor_map* map;
  void (*check)(const hr_tensor_map*);
} Shelved;

static Shelved shelf[SHELF_PLACES];
static pthread_mutex_t shelf_mutex = PTHREAD_MUTEX_INITIALIZER;

static void replace(int place, Shelved item) {
  pthread_mutex_lock(&shelf_mutex);
  const Shelved old = shelf[place];
  shelf[place] = item;
  pthread_mutex_unlock(&shelf_mutex);
  if (old.map) old.check(old.map);
  hr_tensor_map_release(old.map);
}

void shelve(Dice* dice, hr_tensor_map* map, void (*check)(const hr_tensor_map*)) {
  replace(roll(dice, 0, SHELF_PLACES - 1), (Shelved){map, check});
}

void clear_shelf(void) {
  for (int place = 0; place < SHELF_PLACES; ++place) replace(place, (Shelved){NULL, NULL});
}

/* Objects that were made from one another. Those that have been released are null. */
typedef struct Family {
  hr_graph* graph;
  hr_model* model;
  hr_trainer* trainer;
  hr_feeder* feeder;
  hr_job* job;
  hr_tensor_map* batch;
  hr_tensor_map* logits;
  hr_bound_call* call;
} Family;

enum { MEMBERS = 8 };

#define RELEASE(kind, member)          \
  hr_##kind##_release(family->member); \
  family->member = NULL;               \
  break

static void release_member(Family* family, int member) {
  switch (member) {
    case 0: RELEASE(graph, graph);
    case 1: RELEASE(model, model);
    case 2: RELEASE(trainer, trainer);
    case 3: RELEASE(feeder, feeder);
    case 4: RELEASE(job, job);
    case 5: RELEASE(tensor_map, batch);
    case 6: RELEASE(tensor_map, logits);
    default: RELEASE(bound_call, call);
  }
}

static void use_what_is_left(const Family* family) {
  hr_progress progress = {.struct_size = sizeof progress};
  if (family->job) OK(hr_job_advance(family->job, &progress));
  if (family->trainer && family->batch) {
    OK(hr_trainer_step(family->trainer, family->batch, NULL, 0, NULL));
  }
  if (family->call) OK(hr_bound_call_run(family->call));
  if (family->logits) check_twins(family->logits);
  if (family->batch) check_batch(family->batch);
}

void release_in_random_order(Dice* dice) {
  Family family = {.graph = create_twin_graph(), .feeder = draw_feeder(dice)};
  family.model = create_twins(family.graph, dice);
  family.trainer = create_sgd(family.model, 0.01, 0.5);
  OK(hr_trainer_begin_fit(family.trainer, family.feeder, 2, &family.job));
  family.batch = draw_batch(dice);
  family.logits = run_twins(family.model, family.batch);
  OK(hr_model_bind(family.model, family.batch, family.logits, &family.call));

  int order[MEMBERS] = {0};
  for (int i = 0; i < MEMBERS; ++i) {
    const int place = roll(dice, 0, i);
    order[i] = order[place];
    order[place] = i;
  }
  for (int i = 0; i < MEMBERS; ++i) {
    release_member(&family, order[i]);
    use_what_is_left(&family);
  }
}
