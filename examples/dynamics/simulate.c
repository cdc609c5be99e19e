/* Lets a cube of atoms of mass 1 collapse into a cluster, by velocity Verlet.
 * The total energy stays level only if the forces are its exact gradient. */

#include "potential.h"

#include <math.h>
#include <stdio.h>

enum { COORDINATES = POTENTIAL_POSITIONS_COUNT, STEPS = 5000, REPORT = 500 };

static const double time_step = 0.002;

static double positions[COORDINATES];
static double velocities[COORDINATES];
static double gradient[COORDINATES];
static double energy;

static int32_t update_forces(void) {
  static char workspace[POTENTIAL_WORKSPACE_SIZE(1)];
  return potential_run(positions, &energy, gradient, workspace, NULL);
}

static void kick(void) {
  for (int i = 0; i < COORDINATES; ++i)
    velocities[i] -= 0.5 * time_step * gradient[i];
}

static void report(int step) {
  double kinetic = 0;
  for (int i = 0; i < COORDINATES; ++i)
    kinetic += 0.5 * velocities[i] * velocities[i];
  printf("%5d %11.5f %11.5f %11.5f\n", step, kinetic, energy, kinetic + energy);
}

int main(void) {
  for (int i = 0; i < COORDINATES; ++i) {
    int atom = i / 3;
    int cell[3] = {atom % 3, atom / 3 % 3, atom / 9};
    positions[i] = 1.3 * cell[i % 3] + 0.05 * sin(7.0 * i);
  }

  printf("%5s %11s %11s %11s\n", "step", "kinetic", "potential", "total");
  int32_t status = update_forces();
  for (int step = 0; step <= STEPS && status == GCOMP_OK; ++step) {
    if (step % REPORT == 0)
      report(step);
    kick();
    for (int i = 0; i < COORDINATES; ++i)
      positions[i] += time_step * velocities[i];
    status = update_forces();
    kick();
  }
  if (status != GCOMP_OK) {
    fprintf(stderr, "simulate: %s\n", potential_error(status));
    return 1;
  }
  return 0;
}
