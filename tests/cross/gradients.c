/* Runs a saved model on saved inputs, all in the current folder, and saves its outputs and the
 * gradients of its loss. Prints the instruction set that it used. */
#include <headrace.h>
#include <stdio.h>
#include <stdlib.h>

static void check(hr_status status) {
  if (status == HR_OK) return;
  (void)fprintf(stderr, "%s\n", hr_last_error());
  _Exit(EXIT_FAILURE);
}

int main(void) {
  hr_model* model = NULL;
  hr_tensor_map* inputs = NULL;
  hr_tensor_map* outputs = NULL;
  hr_tensor_map* gradients = NULL;
  const char* isa = NULL;
  check(hr_model_load("modèle.safetensors", "cpu", &model));
  check(hr_tensor_map_read_safetensors("входы.safetensors", &inputs));
  check(hr_model_run(model, inputs, NULL, 0, NULL, &outputs));
  check(hr_model_gradients(model, inputs, "loss", NULL, 0, 1, &gradients));
  check(hr_tensor_map_write_safetensors(outputs, "输出.safetensors"));
  check(hr_tensor_map_write_safetensors(gradients, "🌊.safetensors"));
  check(hr_get_isa(&isa));
  printf("%s\n", isa);
  hr_tensor_map_release(gradients);
  hr_tensor_map_release(outputs);
  hr_tensor_map_release(inputs);
  hr_model_release(model);
  return EXIT_SUCCESS;
}
