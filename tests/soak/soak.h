/* Several threads use and change one model at once, and check each result.
 *
 * No thread can know which weights a call will see. So the model has twin towers, "a" and "b", with
 * parameters of their own that start equal, and that training and loading keep equal. A result from
 * one whole version of the weights has the same bits in both.
 */
#ifndef SOAK_H
#define SOAK_H

#include <stdint.h>

#include "support.h"

/* A random stream. Each thread has its own. */
typedef struct Dice {
  uint64_t state;
} Dice;

/* From `least` to `most`, both included. */
int roll(Dice* dice, int least, int most);

/* ---- samples.c: data in which every value follows from its row's "id" ---------------------- */

enum { CHANNELS = 3, SERIES_WIDTH = 5 };

/* "id", "label", "image", "series" and "series_lengths", of random extents, in lent memory. */
hr_tensor_map* draw_batch(Dice* dice);

/* The same streams, from arrays or from a callback, with random options. */
hr_feeder* draw_feeder(Dice* dice);
void check_batch(const hr_tensor_map* batch);

/* The external buffers whose deleters have not run. */
int borrowed_buffers(void);

/* A copy of the elements, to be freed. */
void* contents(const hr_tensor_map* map, const char* name);

/* ---- twins.c ------------------------------------------------------------------------------- */

/* Its outputs are "a.logits", "b.logits", "loss", and each parameter under its own name. */
hr_graph* create_twin_graph(void);
hr_model* create_twins(const hr_graph* graph, Dice* dice);

/* Gives both towers the first one's weights of `from`. */
void load_twins(hr_model* model, const hr_model* from);

/* Each "a.<name>" must be finite and equal "b.<name>", and there must be one. */
void check_twins(const hr_tensor_map* results);
void check_same(const hr_tensor_map* one, const char* name, const hr_tensor_map* other,
                const char* other_name);

/* The logits of both towers, checked. */
hr_tensor_map* run_twins(const hr_model* model, const hr_tensor_map* batch);

/* ---- activities.c -------------------------------------------------------------------------- */

/* What all threads share. */
void open_world(Dice* dice, const char* folder);
void close_world(void);

typedef struct Activity {
  const char* name;
  void (*run)(Dice* dice);
  int weight; /* How often it is chosen, against the others. */
} Activity;

extern const Activity activities[];
extern const int activity_count;

/* ---- lifetimes.c --------------------------------------------------------------------------- */

/* Takes over a map. Some thread checks and releases it at a random later time. */
void shelve(Dice* dice, hr_tensor_map* map, void (*check)(const hr_tensor_map*));
void clear_shelf(void);

void release_in_random_order(Dice* dice);

#endif
