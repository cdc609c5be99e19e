/* Names the waveform of each signal, which stands in for an ADC's samples. */

#include "signals.h"
#include "waves.h"

void print_line(const char *text);

int main(void) {
  static char workspace[WAVES_WORKSPACE_SIZE(1)];
  static float samples[WAVES_SAMPLES_COUNT];
  float scores[WAVES_SCORES_COUNT];

  for (size_t i = 0; i < sizeof signals / sizeof *signals; ++i) {
    for (int t = 0; t < WAVES_SAMPLES_COUNT; ++t)
      samples[t] = signals[i][t] / 64.0f;
    int32_t status = waves_run(samples, scores, workspace, NULL);
    if (status != GCOMP_OK) {
      print_line(waves_error(status));
      return 1;
    }
    int best = 0;
    for (int kind = 1; kind < WAVES_SCORES_COUNT; ++kind)
      best = scores[kind] > scores[best] ? kind : best;
    print_line(kinds[best]);
  }
  return 0;
}
